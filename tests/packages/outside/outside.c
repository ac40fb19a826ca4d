/* A user's program. It is built as strict C99 and as C++, so it uses each of the header's macros.
 */
#include <arrayd.h>
#include <stdio.h>

int main(void) {
    const ad_shape single = AD_RANK0;
    const ad_axes all = AD_ALL_AXES, two = AD_AXES(0, 1);
    if (single.rank != 0 || all.rank != -1 || two.rank != 2) return 1;

    int32_t values[] = {3, 1, 2};
    ad_client *client = ad_connect(NULL);
    ad_array *x = ad_upload(client, AD_INT32, AD_SHAPE(3), values, sizeof values);
    ad_array *reversed = ad_slice(ad_sort(x, 0, AD_ASCENDING), 0, AD_NONE, AD_NONE, -1);
    if (ad_read(reversed, values, sizeof values) == AD_OK)
        printf("%d %d %d\n", values[0], values[1], values[2]);
    else
        puts(ad_last_error()->text);
    return ad_disconnect(client) != AD_OK;
}
