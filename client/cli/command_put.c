#include "array_file.h"
#include "command.h"
#include "report.h"

#include <stdlib.h>

enum { TRANSIENT, HOST };

static bool publish(const arguments *args, ad_client *client, input *in) {
    const char *name = args->operands[0];
    const ad_placement placement = args->options[HOST] ? AD_HOST : AD_DEVICE;
    const ad_lifetime lifetime = args->options[TRANSIENT] ? AD_TRANSIENT : AD_DURABLE;
    if (!in->group.arrays) {
        const ad_array *x = load_array(client, in, placement);
        return x && (ad_publish(name, x, lifetime) == AD_OK || report_library_error(in->name));
    }

    const char *members[SAFETENSORS_MAX_ARRAYS];
    ad_array *arrays[SAFETENSORS_MAX_ARRAYS];
    for (int i = 0; i < in->group.count; i++)
        members[i] = in->group.arrays[i].name;
    return load_group(client, in, placement, arrays) &&
           (ad_publish_group(name, in->group.count, members, arrays, lifetime) == AD_OK ||
            report_library_error(in->name));
}

static int run(const arguments *args) {
    input in;
    bool succeeded = input_open(&in, args->operands[1]);
    if (succeeded) {
        ad_client *client = ad_connect(args->socket);
        succeeded = client ? publish(args, client, &in) : report_library_error(NULL);
        ad_disconnect(client);
    }
    input_close(&in);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command put_command = {
    .name = "put",
    .operands = {"NAME", "FILE"},
    .summary = "Publish a .npy file as an array, or a safetensors file as a group.",
    .details = "An earlier version is replaced atomically, and its grant carries over.\n"
               "A file named - is standard input.",
    .options =
        {
            [TRANSIENT] = {"transient", NULL, "keep it in memory only, until the daemon stops"},
            [HOST] = {"host", NULL, "place it in host memory instead of on the device"},
        },
    .run = run,
};
