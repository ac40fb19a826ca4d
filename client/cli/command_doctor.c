#include "command.h"
#include "doctor/doctor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CUDA, VERBOSE };

static int run(const arguments *args) {
    findings_begin(args->options[VERBOSE]);
    ad_info info;
    const bool answers = check_daemon(args->socket, &info);

    /* A daemon on a GPU has proven its own libraries, which a container's clients do not see. */
    const bool on_gpu = answers && strcmp(info.backend, "cuda") == 0;
    if (answers) check_libraries_of(&info);
    if (args->options[CUDA] || (!on_gpu && check_for_gpu(answers))) check_cuda();

    if (answers)
        check_ops(args->socket, on_gpu);
    else
        finding(NOTE, "ops", NULL, "not run, because no daemon answers");
    return findings_end() ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command doctor_command = {
    .name = "doctor",
    .summary = "Check the socket, the driver, the libraries and every op.",
    .details = "Each op runs on small arrays on the device, and is compared with the host.\n"
               "Each failure comes with its fix. No daemon is needed for the other checks.",
    .options =
        {
            [CUDA] = {"cuda", NULL, "check the driver and CUDA's libraries here, GPU or not"},
            [VERBOSE] = {"verbose", NULL, "list the ops that pass too", 'v'},
        },
    .run = run,
};
