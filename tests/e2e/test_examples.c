/* The examples, run as a user would run them. Back ends: cpu, deferred, cuda. */
#include <stdlib.h>

#include "process.h"

static const struct {
    const char *program, *output;
} examples[] = {
    {"bin/search_workers", "4 of 4 workers found every item\n"},
    {"bin/sensor_analysis", "sensor 0: highest daily median 17.5, 0 dropped\n"
                            "sensor 1: highest daily median 27.5, 1 dropped\n"
                            "sensor 2: highest daily median 37.5, 1 dropped\n"},
    {"bin/frame_ring", "24 frames, mean brightness 115\n24 frames, mean brightness 115\n"},
};

TEST_EACH(an_example_gives_its_answer_and_leaves_nothing_behind, LENGTH_OF(examples)) {
    const channel printed = channel_open();
    pid_t example;
    CHILD (example) {
        setenv("ARRAYD_SOCKET", shared_daemon()->socket, 1);
        dup2(printed.ends[1], STDOUT_FILENO);
        execl(build_path(examples[_i].program), "example", NULL);
    }
    child_join(example);
    close(printed.ends[1]);
    char output[256] = "";
    ck_assert_int_gt(read(printed.ends[0], output, sizeof output - 1), 0);
    ck_assert_str_eq(output, examples[_i].output);
    ck_assert_uint_eq(info_of(client()).device_bytes_used, 0);
    ck_assert_uint_eq(list_count(client()), 0);
}
