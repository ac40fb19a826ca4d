/* Prints the error that libarrayd gives for a conv whose weight is a host array, or with an
 * argument a view of one. test_protocol.py compares it with what a raw client gets. The hint is
 * left out, because each binding words its own. */
#include <arrayd.h>
#include <stdio.h>

int main(int argc, __attribute__((unused)) char **argv) {
    ad_client *client = ad_connect(NULL);
    ad_array *input = ad_alloc(client, AD_FLOAT32, AD_SHAPE(1, 1, 8), AD_ROW_MAJOR, AD_DEVICE);
    ad_array *weight = ad_alloc(client, AD_FLOAT32, AD_SHAPE(1, 1, 3), AD_ROW_MAJOR, AD_HOST);
    const ad_array *result = ad_conv(input, argc > 1 ? ad_flip(weight, 2) : weight, NULL);

    const ad_error *e = ad_last_error();
    printf("%d\n%s\n%d\n%s\n%d\n%d\n%s\n%d\n", e->code, e->op, e->operand, e->operand_name,
           e->expected.placement, e->actual.placement, e->message, e->fix);
    ad_disconnect(client);
    return result != NULL;
}
