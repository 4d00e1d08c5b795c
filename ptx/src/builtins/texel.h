// How texels lie in memory. The layout and the mode's bits are those of `abi::texture`.

#pragma clang fp contract(off)

typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
typedef int i32x4 __attribute__((ext_vector_type(4)));
typedef float f32x4 __attribute__((ext_vector_type(4)));

#define GLOBAL __attribute__((address_space(1)))
#define INLINE static inline __attribute__((always_inline))

struct descriptor {
    u32x4 border;
    u64 starts[16], srgb_table;
    u32 kind, mode, width, height, depth, slices, array_size, levels, row_bytes, pitch;
    float bias, min_level, max_level;
};

enum mode {
    SIGNED = 1 << 4,
    FLOAT = 1 << 5,
    NORMALIZED = 1 << 6,
    SRGB = 1 << 7,
    LINEAR = 1 << 8,
    NORMALIZED_COORDINATES = 1 << 9,
    MIPMAPPED = 1 << 10,
    BLEND_LEVELS = 1 << 11,
    SEAMLESS = 1 << 12,
    UNKNOWN = 1 << 30,
};

enum address_mode { WRAP, CLAMP, MIRROR, BORDER };
enum { ROW_ALIGNMENT = 16 };

// The logarithms of sizes in bytes.
INLINE u32 channel_shift(u32 mode) { return mode & 3; }
INLINE u32 texel_shift(u32 mode) { return channel_shift(mode) + (mode >> 2 & 3); }

INLINE u32 address_mode(u32 mode, int axis) { return mode >> (16 + 2 * axis) & 3; }

// The integer that stands for 1 in a normalised channel.
INLINE float largest(u32 mode) {
    return channel_shift(mode) == 0 ? (mode & SIGNED ? 127 : 255) : (mode & SIGNED ? 32767 : 65535);
}

INLINE int lesser(int a, int b) { return a < b ? a : b; }
INLINE int greater(int a, int b) { return a > b ? a : b; }
INLINE int clamp(int value, int low, int high) { return lesser(greater(value, low), high); }
