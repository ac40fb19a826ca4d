/* Finds the horizontal edges of a tiny image, and sorts them by strength. */
#include <stdio.h>

#include <arrayd.h>

int main(void) {
    const float image[4][4] = {{0, 0, 0, 0}, {1, 2, 3, 4}, {9, 9, 0, 0}, {5, 5, 5, 5}};
    const float filter[2][2] = {{-1, -1}, {1, 1}};
    float edges[9];

    ad_client *client = ad_connect(NULL);
    ad_array *x = ad_upload(client, AD_FLOAT32, AD_SHAPE(1, 1, 4, 4), image, sizeof image);
    ad_array *w = ad_upload(client, AD_FLOAT32, AD_SHAPE(1, 1, 2, 2), filter, sizeof filter);
    ad_array *y = ad_conv(x, w, NULL);
    ad_array *flat = ad_reshape(y, AD_SHAPE(-1), AD_ROW_MAJOR, AD_COPY_NEVER);
    ad_array *sorted = ad_sort(flat, 0, AD_DESCENDING);

    /* A failure anywhere above passes down the chain, so one check is enough. */
    if (ad_read(sorted, edges, sizeof edges) != AD_OK) {
        fprintf(stderr, "%s\n", ad_last_error()->text);
        ad_disconnect(client);
        return 1;
    }
    for (int i = 0; i < 9; i++)
        printf("%g%c", edges[i], i < 8 ? ' ' : '\n');
    return ad_disconnect(client) != AD_OK; /* frees every array too */
}
