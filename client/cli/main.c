/* arrayctl: the command line of arrayd. It reaches the daemon through arrayd.h alone. */
#include "command.h"
#include "report.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* decides which characters of a file name are printable */
    const int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        report_errno("standard output", "write");
        return EXIT_FAILURE;
    }
    return status;
}
