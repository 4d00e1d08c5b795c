// The formatted store of `sust.p`.

#include "texel.h"

// A value that does not fit its channel saturates.
INLINE u32 encode(u32 mode, u32 value) {
    float number = __builtin_bit_cast(float, value);
    int most = (int)largest(mode);
    if (channel_shift(mode) == 2) return value;
    if (mode & FLOAT) return __builtin_bit_cast(u16, (_Float16)number);
    if (mode & NORMALIZED) return clamp(__nvvm_f2i_rn(number * largest(mode)), mode & SIGNED ? -most : 0, most);
    if (mode & SIGNED) return clamp(value, -most - 1, most);
    return value < (u32)most ? value : most;
}

void __zluda_store_texel(u32 mode, u64 address, u32 r, u32 g, u32 b, u32 a) {
    u32 shift = channel_shift(mode);
#pragma nounroll
    for (u32 channel = 0; channel << shift < 1u << texel_shift(mode); channel++) {
        u32 value = encode(mode, channel < 2 ? (channel == 0 ? r : g) : (channel == 2 ? b : a));
        if (shift == 0) ((GLOBAL u8 *)address)[channel] = value;
        else if (shift == 1) ((GLOBAL u16 *)address)[channel] = value;
        else ((GLOBAL u32 *)address)[channel] = value;
    }
}
