#include "runtime/model/isa.h"

#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// CPUID says what the processor has; XCR0 says which registers the system saves.
static bool has_features(unsigned registers, unsigned leaf7_ebx, unsigned leaf7_ecx) {
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return false;
  __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
  if (!has_all(a, registers) || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return false;
  return has_all(b, bit_AVX2 | leaf7_ebx) && has_all(c, leaf7_ecx);
}

static bool has_avx2(void) { return has_features(0x06, 0, 0); }

#ifdef __APPLE__
#include <sys/sysctl.h>

// macOS leaves the AVX-512 registers out of a thread's XCR0 until it first uses them, so the kernel must be asked.
static bool saves_avx512(void) {
  int enabled = 0;
  size_t size = sizeof enabled;
  return sysctlbyname("hw.optional.avx512f", &enabled, &size, NULL, 0) == 0 && enabled;
}
#else
static bool saves_avx512(void) { return has_features(0xe6, 0, 0); }
#endif

static bool has_avx512(void) {
  return saves_avx512() && has_features(0x06, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL, bit_AVX512VNNI);
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static bool has_neon(void) { return getauxval(AT_HWCAP) >> 20 & 1; }                // HWCAP_ASIMDDP, the dot product
static bool has_i8mm(void) { return has_neon() && getauxval(AT_HWCAP2) >> 13 & 1; } // HWCAP2_I8MM
#elif defined(__aarch64__)
#include <sys/sysctl.h>

static bool has_neon(void) { return true; } // every Apple processor that runs macOS

static bool has_i8mm(void) {
  int present = 0;
  size_t size = sizeof present;
  return sysctlbyname("hw.optional.arm.FEAT_I8MM", &present, &size, NULL, 0) == 0 && present;
}
#endif

static bool has_portable(void) { return true; }

#define DESCRIBE(unused, isa, kernels) {#isa, has_##isa},
static const struct {
  const char *name;
  bool (*supported)(void);
} isas[] = {COLI_EACH_ISA(DESCRIBE, )};

COLI_PER_ISA(ColiRecode, coli_recode);

int coli_isa_count(void) { return (int)COLI_COUNT(isas); }
const char *coli_isa_name(int isa) { return isas[isa].name; }
bool coli_isa_supported(int isa) { return isas[isa].supported(); }
ColiRecode *coli_isa_recode(int isa) { return coli_recode_by_isa[isa]; }

bool coli_uses_i8mm;

void coli_isa_use(int isa) { coli_uses_i8mm = strcmp(isas[isa].name, "i8mm") == 0; }

int coli_isa_choose(const char *forced, ColiError *error) {
  char available[64] = "";
  for (int isa = 0; isa < coli_isa_count(); isa++) {
    if (!coli_isa_supported(isa)) continue;
    if (!forced || !*forced || strcasecmp(forced, isas[isa].name) == 0) {
      coli_isa_use(isa);
      return isa;
    }
    strcat(strcat(available, *available ? ", " : ""), isas[isa].name);
  }
  coli_fail(error, COLI_ERROR_UNSUPPORTED, "COLI_ISA=%.40s is not available on this processor. Choose from: %s.",
            forced, available);
  return -1;
}
