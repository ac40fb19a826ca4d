/* Vision: ResNet-18 as a published graph, which any number of processes replay with one copy of the
 * weights between them. With timm's resnet18.a1_in1k:
 *
 *     arrayctl put resnet18-weights model.safetensors
 *     resnet18 publish
 *     resnet18 classify 5 < photograph.ppm      # prints the 5 best ImageNet classes, and their
 * logits
 *
 * Handles are left for ad_disconnect() to free, which suits so short a program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <arrayd.h>

enum { SIDE = 224, CLASSES = 1000 };

static ad_client *client;

static ad_array *weight(const char *layer, const char *part, const char *field) {
    char name[64];
    snprintf(name, sizeof name, "%s%s.%s", layer, part, field);
    ad_array *x;
    ad_open_group(client, "resnet18-weights", 1, (const char *[]){name}, &x);
    return x;
}

static ad_array *per_channel(const ad_array *x) {
    return ad_reshape(x, AD_SHAPE(-1, 1, 1), AD_ROW_MAJOR, AD_COPY_NEVER);
}

/* A convolution and its batch normalisation. The scale and the shift involve no placeholder, so
 * they are computed now, once, and the graph captures them. */
static ad_array *conv_norm(const ad_array *x, const char *layer, const char *conv, const char *norm,
                           int64_t stride) {
    ad_array *filters = weight(layer, conv, "weight");
    const int64_t pad = filters ? ad_shape_of(filters).dim[2] / 2 : 0;
    const ad_conv_options options = {
        .stride = {stride, stride}, .pad_low = {pad, pad}, .pad_high = {pad, pad}};

    ad_array *variance =
        ad_binary_scalar(AD_ADD, weight(layer, norm, "running_var"), ad_float(1e-5));
    ad_array *scale =
        ad_binary(AD_DIVIDE, weight(layer, norm, "weight"), ad_unary(AD_SQRT, variance));
    ad_array *centre = ad_binary(AD_MULTIPLY, weight(layer, norm, "running_mean"), scale);
    ad_array *shift = ad_binary(AD_SUBTRACT, weight(layer, norm, "bias"), centre);
    ad_array *scaled = ad_binary(AD_MULTIPLY, ad_conv(x, filters, &options), per_channel(scale));
    return ad_binary(AD_ADD, scaled, per_channel(shift));
}

static ad_array *residual_block(const ad_array *x, int stage, int block) {
    char layer[32];
    snprintf(layer, sizeof layer, "layer%d.%d.", stage, block);
    const int64_t stride = stage > 1 && block == 0 ? 2 : 1;
    const ad_array *skip =
        stride == 1 ? x : conv_norm(x, layer, "downsample.0", "downsample.1", stride);
    ad_array *hidden = ad_unary(AD_RELU, conv_norm(x, layer, "conv1", "bn1", stride));
    return ad_unary(AD_RELU, ad_binary(AD_ADD, conv_norm(hidden, layer, "conv2", "bn2", 1), skip));
}

static ad_array *rgb(float red, float green, float blue) {
    return per_channel(ad_upload(client, AD_FLOAT32, AD_SHAPE(3), (const float[]){red, green, blue},
                                 3 * sizeof(float)));
}

/* The graph takes a (1, 3, 224, 224) image with values from 0 to 255. */
static ad_status publish(void) {
    ad_graph *graph = ad_graph_new(client);
    ad_array *x = ad_graph_input(graph, AD_FLOAT32, AD_SHAPE(1, 3, SIDE, SIDE));
    x = ad_binary(AD_SUBTRACT, x, rgb(123.675F, 116.28F, 103.53F));
    x = ad_binary(AD_DIVIDE, x, rgb(58.395F, 57.12F, 57.375F));
    x = ad_unary(AD_RELU, conv_norm(x, "", "conv1", "bn1", 2));
    x = ad_max_pool(x,
                    &(ad_pool_options){
                        .window = {3, 3}, .stride = {2, 2}, .pad_low = {1, 1}, .pad_high = {1, 1}});
    for (int block = 0; block < 8; block++)
        x = residual_block(x, 1 + block / 2, block % 2);
    x = ad_reduce(AD_MEAN, x, AD_AXES(0, 2, 3), NULL);
    x = ad_binary(AD_ADD, ad_matmul(weight("", "fc", "weight"), x), weight("", "fc", "bias"));
    const ad_status status = ad_graph_finish(graph, 1, &x);
    return status != AD_OK ? status : ad_graph_publish("resnet18", graph, AD_DURABLE);
}

/* Reads a binary PPM with 8 bits a channel and no comments, as (1, height, width, 3). */
static ad_array *read_image(void) {
    char columns[8], rows[8];
    const bool has_header = scanf("P6 %5[0-9] %5[0-9] 255%*c", columns, rows) == 2;
    const int64_t width = has_header ? strtol(columns, NULL, 10) : 0,
                  height = has_header ? strtol(rows, NULL, 10) : 0;
    ad_array *image =
        ad_alloc(client, AD_UINT8, AD_SHAPE(1, height, width, 3), AD_ROW_MAJOR, AD_HOST);
    void *pixels = ad_host_data(image);
    if (pixels && fread(pixels, (size_t)(height * width), 3, stdin) != 3) {
        fputs("The input is not a binary PPM image.\n", stderr);
        exit(EXIT_FAILURE);
    }
    return ad_to(image, AD_DEVICE);
}

static ad_status classify(int count) {
    ad_array *image = ad_cast(ad_permute(read_image(), 4, (const int[]){0, 3, 1, 2}), AD_FLOAT32);
    ad_array *input = ad_resize(image, AD_SHAPE(SIDE, SIDE), AD_RESIZE_LINEAR), *output, *best,
             *classes;
    ad_graph_replay(ad_graph_open(client, "resnet18"), 1, &input, 1, &output);
    ad_topk(output, count, 0, AD_DESCENDING, &best, &classes);

    float logits[CLASSES];
    int64_t numbers[CLASSES];
    ad_status status = ad_read_range(best, 0, count, logits);
    if (status == AD_OK) status = ad_read_range(classes, 0, count, numbers);
    for (int i = 0; status == AD_OK && i < count; i++)
        printf("%d %.6f\n", (int)numbers[i], logits[i]);
    return status;
}

int main(int argc, char **argv) {
    const bool publishing = argc == 2 && strcmp(argv[1], "publish") == 0;
    if (!publishing && (argc != 3 || strcmp(argv[1], "classify") != 0)) {
        fputs("Usage: resnet18 publish\n       resnet18 classify COUNT < IMAGE.ppm\n", stderr);
        return 2;
    }
    client = ad_connect(NULL);
    const ad_status status = publishing ? publish() : classify((int)strtol(argv[2], NULL, 10));
    if (status != AD_OK) fprintf(stderr, "%s\n", ad_last_error()->text);
    return (ad_disconnect(client) | status) != AD_OK;
}
