/* The filter that older kernels rely on. Each test is a process of its own, so it can confine itself. */
#include <criterion/criterion.h>
#include <errno.h>
#include <sys/socket.h>

#include "workspace/sandbox/kernel.h"

Test(sandbox_kernel, without_landlock_no_socket_can_be_made_that_leads_to_a_path)
{
    struct error err;
    int pair[2];
    if (!kernel_filter_calls(false, &err))
        cr_skip_test("%s", err.text);
    cr_expect(socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EACCES);
    cr_expect(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0 && errno == EACCES);
    cr_expect_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    cr_expect_geq(socket(AF_INET, SOCK_STREAM, 0), 0);
}
