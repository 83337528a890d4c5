// Everything that depends on the processor is in the files whose names start with "arch_".
#pragma once

#ifdef __x86_64__
#include "interpose/sys/arch_x86_64.h"
#else
#error "leakline has not been ported to this processor"
#endif
