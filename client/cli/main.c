/* arrayctl: the command line of arrayd. It uses nothing of the daemon but arrayd.h. */
#include "command.h"
#include "report.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static const command *const commands[] = {
    &put_command,   &get_command,     &ls_command,   &rm_command,
    &grant_command, &sort_command,    &conv_command, &info_command,
    &top_command,   &metrics_command, NULL};

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* decides which characters of a file name are printable */
    const int status = dispatch(commands, argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report_errno("standard output", "write");
        return EXIT_FAILURE;
    }
    return status;
}
