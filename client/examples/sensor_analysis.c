/* Analysis: scripts that come and go, around a named array that outlives them. The first connection
 * stores a week of hourly readings from three sensors; the second cleans and summarises them. */
#include <math.h>
#include <stdio.h>

#include <arrayd.h>

enum { DAYS = 7, HOURS = 24, SENSORS = 3 };

static ad_status collect(ad_client *client) {
    float readings[DAYS * HOURS][SENSORS];
    for (int day = 0; day < DAYS; day++)
        for (int hour = 0; hour < HOURS; hour++)
            for (int sensor = 0; sensor < SENSORS; sensor++)
                readings[day * HOURS + hour][sensor] = (float)(10 * sensor + hour + day);
    readings[30][1] = readings[100][2] = 9999; /* glitches */
    ad_array *x =
        ad_upload(client, AD_FLOAT32, AD_SHAPE(DAYS * HOURS, SENSORS), readings, sizeof readings);
    return ad_publish("example-readings", x, AD_DURABLE);
}

static ad_status summarise(ad_client *client) {
    ad_array *x = ad_copy(ad_open(client, "example-readings"), AD_ROW_MAJOR);
    ad_array *glitches = ad_binary_scalar(AD_GREATER, x, ad_int(1000));
    ad_status status = ad_scatter_masked(
        x, 0, glitches, ad_full(client, AD_FLOAT32, AD_RANK0, ad_float(NAN), AD_DEVICE));

    ad_array *by_day = ad_reshape(x, AD_SHAPE(DAYS, HOURS, SENSORS), AD_ROW_MAJOR, AD_COPY_NEVER);
    ad_array *daily = ad_median(by_day, 1, AD_NAN_SKIP);
    float highest[SENSORS];
    int64_t dropped[SENSORS];
    if (status == AD_OK)
        status = ad_read(ad_reduce(AD_MAX, daily, AD_AXES(0), NULL), highest, sizeof highest);
    if (status == AD_OK)
        status = ad_read(ad_reduce(AD_SUM, glitches, AD_AXES(0), NULL), dropped, sizeof dropped);
    for (int sensor = 0; status == AD_OK && sensor < SENSORS; sensor++)
        printf("sensor %d: highest daily median %g, %d dropped\n", sensor, highest[sensor],
               (int)dropped[sensor]);
    return status == AD_OK ? ad_remove(client, "example-readings") : status;
}

static bool run(ad_status (*script)(ad_client *client)) {
    ad_client *client = ad_connect(NULL);
    const ad_status status = script(client);
    if (status != AD_OK) fprintf(stderr, "%s\n", ad_last_error()->text);
    return ad_disconnect(client) == AD_OK && status == AD_OK;
}

int main(void) {
    return !(run(collect) && run(summarise));
}
