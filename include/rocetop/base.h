/* The little that the shared headers need, in freestanding C and in C++ alike. */
#pragma once

#include <linux/types.h>
#include <stddef.h> /* NOLINT(modernize-deprecated-headers): also C */

#ifndef __cplusplus
#include <stdbool.h>
#define static_assert _Static_assert
#endif
