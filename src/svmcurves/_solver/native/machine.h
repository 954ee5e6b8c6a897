/* The little that Cython cannot say. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#define REINTERPRET(name, From, To) \
    static inline To name(From value) { To same; memcpy(&same, &value, sizeof same); return same; }
REINTERPRET(bits_of_single, float, int32_t)
REINTERPRET(single_of_bits, int32_t, float)
REINTERPRET(bits_of_double, double, int64_t)
REINTERPRET(double_of_bits, int64_t, double)

/* A sum vectorizes only if it may be reordered. Everywhere else, the order written is kept. */
#define DOT(name, Value) \
    static inline Value name(const Value *first, const Value *second, int64_t count) { \
        _Pragma("clang fp reassociate(on) contract(fast)") \
        Value total = 0; \
        for (int64_t k = 0; k < count; k++) total += first[k] * second[k]; \
        return total; \
    }
DOT(dot, double)
DOT(rough_dot, float)

/* out[rows, columns] = left[rows, width] times panels[column / 32, width, 32]. BLAS would pack the panels at each call. */
typedef float Panel __attribute__((vector_size(32 * sizeof(float)), aligned(sizeof(float))));
#if defined(__AVX512F__)
#define AT_ONCE 8 /* rows whose sums stay in registers */
#elif defined(__AVX2__) || defined(__aarch64__)
#define AT_ONCE 3
#else
#define AT_ONCE 1
#endif
#define PANEL_ROWS(count) \
    for (; row + count <= rows; row += count) { \
        Panel sums[count] = {0}; \
        for (int64_t k = 0; k < width; k++) \
            _Pragma("unroll") for (int r = 0; r < count; r++) sums[r] += left[(row + r) * width + k] * panel[k]; \
        _Pragma("unroll") for (int r = 0; r < count; r++) *(Panel *)(out + (row + r) * columns + at) = sums[r]; \
    }

static void panel_product(const float *left, int64_t rows, const float *panels, int64_t columns, int64_t width, float *out) {
    for (int64_t at = 0; at < columns; at += 32) {
        const Panel *panel = (const Panel *)(panels + at * width);
        int64_t row = 0;
        PANEL_ROWS(AT_ONCE)
        PANEL_ROWS((AT_ONCE + 1) / 2)
        PANEL_ROWS(1)
    }
}

/* a * b - product, exactly: by one instruction, or else after Dekker. */
static inline double product_error(double a, double b, double product) {
#if defined(__FMA__) || defined(__aarch64__)
    return fma(a, b, -product);
#else
    const double splitter = 134217729.0; /* 2^27 + 1 cuts a value into halves whose products are exact */
    double a_high = splitter * a - (splitter * a - a), b_high = splitter * b - (splitter * b - b);
    double a_low = a - a_high, b_low = b - b_high;
    return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low;
#endif
}

#if defined(__x86_64__)
#include <cpuid.h>

/* The level of x86-64 that the processor and the system run. Under zig, __builtin_cpu_supports always says no. */
static inline int processor_level(void) {
    const unsigned first = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE;
    const unsigned third = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned fourth = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    const unsigned saves_256_bits = 0x06, saves_512_bits = 0xe6;
    unsigned a, b, c, d, features;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & first) != first) return 1;
    if (!__get_cpuid_count(7, 0, &a, &features, &c, &d) || (features & third) != third) return 1;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !(c & bit_LZCNT)) return 1;
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & saves_256_bits) != saves_256_bits) return 1;
    return (features & fourth) == fourth && (a & saves_512_bits) == saves_512_bits ? 4 : 3;
}
#else
static inline int processor_level(void) { return 1; }
#endif
