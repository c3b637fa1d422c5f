/* Picks the subcommand. */
#include <stdio.h>

int main(void)
{
    puts("stet " STET_VERSION);
    return 0;
}
