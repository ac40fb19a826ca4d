#include "job.h"

#include "report.h"

#include <stdlib.h>

static bool compute_into(const job *j, ad_client *client, input *inputs, int count, output *out) {
    ad_array *operands[JOB_MAX_INPUTS] = {NULL};
    for (int i = 0; i < count; i++) {
        operands[i] = load_array(client, &inputs[i], AD_DEVICE);
        if (!operands[i]) return false;
    }
    /* Waiting first keeps a failure from leaving half a file in a pipe. */
    const ad_array *result = j->compute(operands, j->settings);
    if (!result || ad_sync(client) != AD_OK) {
        const int blamed = ad_last_error()->operand;
        return report_library_error(inputs[blamed >= 0 && blamed < count ? blamed : 0].name);
    }
    return save_array(result, out) && output_commit(out);
}

static bool run_with_inputs(const job *j, input *inputs, int count) {
    output out;
    bool succeeded = output_open(&out, j->output_path);
    if (succeeded) {
        ad_client *client = ad_connect(j->socket);
        succeeded =
            client ? compute_into(j, client, inputs, count, &out) : report_library_error(NULL);
        ad_disconnect(client);
    }
    output_close(&out);
    return succeeded;
}

static bool open_npy(input *in, const char *path) {
    if (!input_open(in, path)) return false;
    if (in->group.arrays) report(in->name, "is a safetensors file; this command takes .npy files");
    return !in->group.arrays;
}

/* Whatever can be wrong with the files is found before the daemon is given any work. */
int job_run(const job *j) {
    input inputs[JOB_MAX_INPUTS] = {0};
    int count = 0;
    bool succeeded = check_output_name(j->output_path, ".npy");
    for (; succeeded && count < JOB_MAX_INPUTS && j->input_paths[count]; count++)
        succeeded = open_npy(&inputs[count], j->input_paths[count]);

    succeeded = succeeded && (!j->check || j->check(inputs, j->settings)) &&
                run_with_inputs(j, inputs, count);
    for (int i = 0; i < count; i++)
        input_close(&inputs[i]);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
