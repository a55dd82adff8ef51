/* Run-time dispatch: finds the kernel tables whose instruction sets both the CPU and the operating
 * system support, by CPUID and XGETBV on x86. The bindings ask once, at import. */
#include "kernels/isa/target.h"

extern const km_kernels km_baseline;

#if defined(KM_X86)
extern const km_kernels km_avx2, km_avx512bw, km_avx512;
static const km_kernels *const tables[] = {&km_baseline, &km_avx2, &km_avx512bw, &km_avx512};

#if defined(_MSC_VER)
#include <intrin.h>
static void identify(int leaf, unsigned registers[4]) { __cpuidex((int *)registers, leaf, 0); }
static uint64_t saved_state(void) { return _xgetbv(0); }
#else
#include <cpuid.h>
static void identify(int leaf, unsigned registers[4]) {
    __cpuid_count(leaf, 0, registers[0], registers[1], registers[2], registers[3]);
}
static uint64_t saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}
#endif

enum { EAX, EBX, ECX };

static int has(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

static int count_supported(void) {
    const unsigned fma = 1u << 12, popcnt = 1u << 23, osxsave = 1u << 27, avx = 1u << 28;
    const unsigned f16c = 1u << 29, avx2 = 1u << 5,
                   f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const unsigned vnni = 1u << 11, ymm_state = 0x06, zmm_state = 0xe6;
    unsigned registers[4];
    identify(0, registers);
    if (registers[EAX] < 7) return 1;
    identify(1, registers);
    if (!has(registers[ECX], fma | popcnt | osxsave | avx | f16c)) return 1;
    identify(7, registers);
    if (!has(registers[EBX], avx2) || !has(saved_state(), ymm_state)) return 1;
    if (!has(registers[EBX], f_dq_bw_vl) || !has(saved_state(), zmm_state)) return 2;
    return has(registers[ECX], vnni) ? 4 : 3;
}

#elif defined(KM_NEON)
extern const km_kernels km_neon;
static const km_kernels *const tables[] = {&km_baseline, &km_neon};
static int count_supported(void) { return 2; } /* NEON is part of every AArch64 CPU */

#else
static const km_kernels *const tables[] = {&km_baseline};
static int count_supported(void) { return 1; }
#endif

const km_kernels *km_kernels_at(int index) {
    return index < count_supported() ? tables[index] : NULL;
}
