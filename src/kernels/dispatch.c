/* Run-time dispatch: finds the kernel tables whose instruction sets both the CPU and the operating
 * system support, by CPUID and XGETBV on x86, and by the auxiliary vector on Arm. The bindings ask
 * once, at import. */
#include "kernels/isa/target.h"

extern const km_kernels km_baseline;

enum { MOST_TABLES = 5 };

#if defined(KM_X86)
extern const km_kernels km_avx2, km_avxvnni, km_avx512bw, km_avx512;

#if defined(_MSC_VER)
#include <intrin.h>
static void identify(int leaf, int part, unsigned registers[4]) {
    __cpuidex((int *)registers, leaf, part);
}
static uint64_t saved_state(void) { return _xgetbv(0); }
#else
#include <cpuid.h>
static void identify(int leaf, int part, unsigned registers[4]) {
    __cpuid_count(leaf, part, registers[0], registers[1], registers[2], registers[3]);
}
static uint64_t saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}
#endif

enum { EAX, EBX, ECX };

static int has(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

/* Lists the tables beyond the baseline that this CPU can run. */
static void list_supported(const km_kernels **out) {
    const unsigned fma = 1u << 12, popcnt = 1u << 23, osxsave = 1u << 27, avx = 1u << 28;
    const unsigned f16c = 1u << 29, avx2 = 1u << 5,
                   f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const unsigned vnni = 1u << 11, ymm_state = 0x06, zmm_state = 0xe6;
    unsigned registers[4], extended[4];
    identify(0, 0, registers);
    if (registers[EAX] < 7) return;
    identify(1, 0, registers);
    if (!has(registers[ECX], fma | popcnt | osxsave | avx | f16c)) return;
    identify(7, 0, extended);
    if (!has(extended[EBX], avx2) || !has(saved_state(), ymm_state)) return;
    *out++ = &km_avx2;
#if defined(KM_AVX_VNNI)
    const unsigned avx_vnni = 1u << 4;
    identify(7, 1, registers);
    if (extended[EAX] >= 1 && has(registers[EAX], avx_vnni)) *out++ = &km_avxvnni;
#endif
    if (!has(extended[EBX], f_dq_bw_vl) || !has(saved_state(), zmm_state)) return;
    *out++ = &km_avx512bw;
    if (has(extended[ECX], vnni)) *out = &km_avx512;
}

#elif defined(KM_NEON)
extern const km_kernels km_neon, km_neondot;

#if defined(KM_NEON_DOT) && !defined(__ARM_FEATURE_DOTPROD)
#include <sys/auxv.h>
#endif

static void list_supported(const km_kernels **out) {
    *out++ = &km_neon;
#if defined(__ARM_FEATURE_DOTPROD)
    *out = &km_neondot;
#elif defined(KM_NEON_DOT)
    const unsigned long asimddp = 1ul << 20;
    if (getauxval(AT_HWCAP) & asimddp) *out = &km_neondot;
#endif
}

#else
static void list_supported(const km_kernels **out) { (void)out; }
#endif

const km_kernels *km_kernels_at(int index) {
    const km_kernels *tables[MOST_TABLES] = {&km_baseline};
    list_supported(tables + 1);
    return index < MOST_TABLES ? tables[index] : NULL;
}
