// Texture fetches, as the appendix "Texture Fetching" of CUDA's programming guide defines them.
//
// One routine serves every instruction. `passes::fetches` makes a copy of it for each `form`, and for each `mode`
// that is known, so a branch on either costs nothing.
//
// Normalised channels are filtered as the integers that they hold, which is exact, and scaled once at the end.

#include "texel.h"

// What the instruction asks for, as in `lower::texture`. The lowest two bits count the axes of an image.
enum form {
    LAYERED = 1 << 2,
    CUBE = 1 << 3,
    INTEGER_COORDINATES = 1 << 4,
    LEVEL = 1 << 5,
    GRADIENT = 1 << 6,
    OFFSET = 1 << 7,
    COMPARE = 1 << 8,
    GATHER = 1 << 9,
    GATHERED_CHANNEL_SHIFT = 10,
};

enum { WEIGHT_BITS = 8, WEIGHT_ONE = 1 << WEIGHT_BITS, FACES = 6 };

struct fetch {
    const GLOBAL struct descriptor *texture;
    u32 mode, form, axes;
    // The layer, or the first face of the cube.
    u32 slice, face;
    float position[3], reference;
    int offset[3];
};

// One level of a texture.
struct image {
    u64 start;
    u32 pitch;
    int size[3];
};

// The two texels along an axis that a filter blends, and the weight of the second.
struct span {
    int first, second;
    float weight;
};

INLINE struct image image_at(const struct fetch *f, u32 level) {
    const GLOBAL struct descriptor *t = f->texture;
    struct image image = {t->starts[0], t->pitch, {t->width, t->height, t->depth}};
    if (f->form & (LEVEL | GRADIENT) && f->mode & MIPMAPPED) {
        for (int axis = 0; axis < 3; axis++) image.size[axis] = greater(image.size[axis] >> level, 1);
        image.start = t->starts[level];
        image.pitch = ((image.size[0] << texel_shift(f->mode)) + ROW_ALIGNMENT - 1) & -ROW_ALIGNMENT;
    }
    return image;
}

// Whole words are loaded, since a CPU cannot gather anything smaller.
INLINE u32x4 load_words(u32 mode, u64 address) {
    u32 shift = texel_shift(mode);
    const GLOBAL u32 *words = (const GLOBAL u32 *)(shift < 2 ? address & ~3ull : address);
    u32x4 loaded = {words[0], 0, 0, 0};
    if (shift < 2) loaded.x = loaded.x >> (address & 3) * 8 & (shift == 0 ? 0xff : 0xffff);
    if (shift > 2) loaded.y = words[1];
    if (shift > 3) loaded.zw = (u32x4){words[2], words[3], 0, 0}.xy;
    return loaded;
}

INLINE u32 from_half(u32 bits) { return __builtin_bit_cast(u32, (float)__builtin_bit_cast(_Float16, (u16)bits)); }

// A texel's channels as 32-bit integers or floats. Those that it lacks are zero.
INLINE u32x4 decode(const struct fetch *f, u32x4 words) {
    u32 mode = f->mode;
    if (channel_shift(mode) == 2) return words;
    u32 unused = channel_shift(mode) == 0 ? 24 : 16;
    u32x4 raised = unused == 24 ? words.xxxx << (u32x4){24, 16, 8, 0} : words.xxyy << (u32x4){16, 0, 16, 0};
    u32x4 value = mode & SIGNED ? (u32x4)((i32x4)raised >> unused) : raised >> unused;
    if (mode & FLOAT) return (u32x4){from_half(value.x), from_half(value.y), from_half(value.z), from_half(value.w)};
    if (!(mode & NORMALIZED)) return value;
    // The least integer and its neighbour both stand for -1.
    if (mode & SIGNED) value = (u32x4)__builtin_elementwise_max((i32x4)value, (i32x4)(-(int)(~0u >> unused >> 1)));
    f32x4 number = __builtin_convertvector((i32x4)value, f32x4);
    if (mode & SRGB) {
        const GLOBAL float *table = (const GLOBAL float *)f->texture->srgb_table;
        number = (f32x4){table[value.x], table[value.y], table[value.z], number.w};
    }
    return (u32x4)number;
}

// The second step makes the product with the reciprocal a correctly rounded quotient.
INLINE u32x4 normalize(u32 mode, u32x4 texel) {
    if (!(mode & NORMALIZED)) return texel;
    f32x4 divisor = largest(mode);
    f32x4 reciprocal = channel_shift(mode) == 0 ? (mode & SIGNED ? 1.f / 127 : 1.f / 255)
                                                : (mode & SIGNED ? 1.f / 32767 : 1.f / 65535);
    f32x4 estimate = (f32x4)texel * reciprocal;
    f32x4 remainder = __builtin_elementwise_fma(-estimate, divisor, (f32x4)texel);
    return (u32x4)__builtin_elementwise_fma(remainder, reciprocal, estimate);
}

INLINE u32x4 finish(const struct fetch *f, u32x4 texel) {
    return f->form & COMPARE ? texel : normalize(f->mode, texel);
}

// An index lies outside the image only if that is to give the border.
INLINE u32x4 texel_at(const struct fetch *f, const struct image *image, u32 x, u32 y, u32 z, u32 face) {
    u32 index[3] = {x, y, z};
    _Bool outside = 0;
    for (u32 axis = 0; axis < 3; axis++) {
        _Bool has_border = f->form & INTEGER_COORDINATES || address_mode(f->mode, axis) == BORDER;
        _Bool misses = axis < f->axes && has_border && index[axis] >= (u32)image->size[axis];
        index[axis] = misses || axis >= f->axes ? 0 : index[axis];
        outside |= misses;
    }
    u32 slice = f->form & (LAYERED | CUBE) ? lesser(f->slice + face, f->texture->slices - 1) : index[2];
    u32 row = slice * image->size[1] + index[1];
    u64 address = image->start + (u64)row * image->pitch + ((u64)index[0] << texel_shift(f->mode));
    u32x4 texel = decode(f, load_words(f->mode, address));
    u32x4 border = f->form & INTEGER_COORDINATES ? 0 : f->texture->border;
    texel = outside ? border : texel;
    if (!(f->form & COMPARE)) return texel;
    return (u32x4)(f32x4){f->reference <= ((f32x4)normalize(f->mode, texel)).x, 0, 0, 0};
}

// A coordinate in texels. Where the image repeats, it is within one period of zero.
INLINE float in_texels(const struct fetch *f, int axis, int size) {
    float x = f->position[axis];
    if (!(f->mode & NORMALIZED_COORDINATES)) return x;
    if (address_mode(f->mode, axis) == WRAP) x -= __builtin_truncf(x);
    if (address_mode(f->mode, axis) == MIRROR) x -= 2 * __builtin_truncf(x / 2);
    return x * size;
}

// Applies the instruction's offset and the address mode to an index.
INLINE int place(const struct fetch *f, int axis, int size, int index) {
    u32 how = address_mode(f->mode, axis);
    if (f->form & OFFSET) index = clamp(index, -(1 << 30), 1 << 30) + f->offset[axis];
    if (how == CLAMP) return clamp(index, 0, size - 1);
    if (how == BORDER) return index;
    int period = how == MIRROR ? 2 * size : size;
    if (f->form & OFFSET) index %= period;
    index += index < 0 ? period : 0;
    index = index < 0 ? period - 1 : index < period ? index : 0;
    return how == MIRROR ? lesser(index, period - 1 - index) : index;
}

INLINE int nearest(const struct fetch *f, const struct image *image, u32 axis) {
    if (axis >= f->axes) return 0;
    if (f->form & INTEGER_COORDINATES) return __builtin_bit_cast(u32, f->position[axis]) + f->offset[axis];
    int size = image->size[axis];
    return place(f, axis, size, __nvvm_f2i_rm(in_texels(f, axis, size)));
}

INLINE _Bool is_seamless(const struct fetch *f) { return f->form & CUBE && f->mode & SEAMLESS; }

INLINE struct span span_of(const struct fetch *f, const struct image *image, u32 axis) {
    if (axis >= f->axes) return (struct span){0, 0, 0};
    int size = image->size[axis];
    int fixed = __nvvm_f2i_rn(__builtin_fmaf(in_texels(f, axis, size), WEIGHT_ONE, -WEIGHT_ONE / 2));
    int first = fixed >> WEIGHT_BITS;
    float weight = (fixed & (WEIGHT_ONE - 1)) * (1.f / WEIGHT_ONE);
    if (is_seamless(f)) return (struct span){clamp(first, -1, size - 1), clamp(first + 1, 0, size), weight};
    return (struct span){place(f, axis, size, first), place(f, axis, size, first + 1), weight};
}

// The face that a direction points at.
INLINE u32 face_of(f32x4 direction) {
    f32x4 size = __builtin_elementwise_abs(direction);
    u32 axis = size.z >= size.x && size.z >= size.y ? 2 : size.y >= size.x;
    u32 negative = (direction.x < 0) | (direction.y < 0) << 1 | (direction.z < 0) << 2;
    return 2 * axis + (negative >> axis & 1);
}

// A vector as seen from a face: to the right, downwards and outwards.
INLINE f32x4 onto_face(u32 face, f32x4 v) {
    float sign = face & 1 ? -1 : 1;
    if (face < 2) return (f32x4){-sign * v.z, -v.y, sign * v.x, 0};
    return face < 4 ? (f32x4){v.x, sign * v.z, sign * v.y, 0} : (f32x4){sign * v.x, -v.y, sign * v.z, 0};
}

INLINE f32x4 off_face(u32 face, f32x4 v) {
    float sign = face & 1 ? -1 : 1;
    if (face < 2) return (f32x4){sign * v.z, -v.y, -sign * v.x, 0};
    return face < 4 ? (f32x4){v.x, sign * v.z, sign * v.y, 0} : (f32x4){sign * v.x, -v.y, sign * v.z, 0};
}

// One corner of a filter's footprint, with a bit of `corner` for each axis. On a seamless cube, a texel past the
// edge is that of the face which its centre points at. Centres are whole numbers in units of half a texel.
INLINE u32x4 corner_texel(const struct fetch *f, const struct image *image, const struct span spans[3], u32 corner) {
    int index[3];
    for (int axis = 0; axis < 3; axis++) index[axis] = corner >> axis & 1 ? spans[axis].second : spans[axis].first;
    u32 face = f->face;
    if (is_seamless(f)) {
        int size = image->size[0];
        f32x4 centre = off_face(face, (f32x4){2 * index[0] + 1 - size, 2 * index[1] + 1 - size, size, 0});
        face = face_of(centre);
        centre = onto_face(face, centre);
        for (int axis = 0; axis < 2; axis++) index[axis] = clamp(((int)centre[axis] + size - 1) >> 1, 0, size - 1);
    }
    return texel_at(f, image, index[0], index[1], index[2], face);
}

INLINE float corner_weight(const struct fetch *f, const struct image *image, const struct span spans[3], u32 corner) {
    float weight = 1;
    for (u32 axis = 0; axis < 3; axis++) {
        if (axis < f->axes) weight *= corner >> axis & 1 ? spans[axis].weight : 1 - spans[axis].weight;
    }
    if (!is_seamless(f)) return weight;
    // Three faces meet at a cube's vertex, so the fourth texel there is the mean of the others.
    float beyond = 1;
    _Bool is_missing = 1;
    for (int axis = 0; axis < 2; axis++) {
        _Bool before = spans[axis].first < 0, after = spans[axis].second >= image->size[0];
        beyond *= before ? 1 - spans[axis].weight : after ? spans[axis].weight : 0;
        is_missing &= corner >> axis & 1 ? after : before;
    }
    return is_missing ? 0 : weight + beyond * (1.f / 3);
}

// A texel without weight has no effect, even if it is infinite.
INLINE f32x4 accumulate(f32x4 sum, float weight, u32x4 texel) {
    f32x4 more = __builtin_elementwise_fma((f32x4)weight, (f32x4)texel, sum);
    return weight == 0 ? sum : more;
}

INLINE u32x4 sample_level(const struct fetch *f, u32 level) {
    struct image image = image_at(f, level);
    if (f->form & INTEGER_COORDINATES || !(f->mode & LINEAR)) {
        return texel_at(f, &image, nearest(f, &image, 0), nearest(f, &image, 1), nearest(f, &image, 2), f->face);
    }
    struct span spans[3] = {span_of(f, &image, 0), span_of(f, &image, 1), span_of(f, &image, 2)};
    f32x4 sum = -0.f;
    u32 corner = 0;
#pragma nounroll
    do {
        sum = accumulate(sum, corner_weight(f, &image, spans, corner), corner_texel(f, &image, spans, corner));
    } while (++corner < 1u << f->axes);
    return (u32x4)sum;
}

// One channel of the four texels that a filter would blend, anticlockwise from the lower left.
INLINE u32x4 gather(const struct fetch *f) {
    struct image image = image_at(f, 0);
    struct span spans[3] = {span_of(f, &image, 0), span_of(f, &image, 1), {0, 0, 0}};
    u32 channel = f->form & COMPARE ? 0 : f->form >> GATHERED_CHANNEL_SHIFT;
    u32x4 found = 0, wanted = (u32x4)((u32x4){0, 1, 2, 3} == channel);
#pragma nounroll
    for (u32 step = 0; step < 4; step++) {
        u32x4 texel = corner_texel(f, &image, spans, 0x0132 >> 4 * step & 3);
        found = (u32x4){found.y, found.z, found.w, __builtin_reduce_or(texel & wanted)};
    }
    return found;
}

// The square of a step's length in texels of the first level.
INLINE float square_length(const struct fetch *f, f32x4 step) {
    const GLOBAL struct descriptor *t = f->texture;
    step *= (f32x4){t->width, t->height, t->depth, 0};
    return step.x * step.x + (f->axes > 1 ? step.y * step.y : 0) + (f->axes > 2 ? step.z * step.z : 0);
}

// How far a point on a face moves when its direction takes a step.
INLINE f32x4 step_on_face(u32 face, f32x4 point, f32x4 step) {
    step = onto_face(face, step);
    return (step * point.z - point * step.z) * (0.5f / (point.z * point.z));
}

u32x4 __zluda_fetch(const GLOBAL struct descriptor *texture, u32 mode, u32 form, u32 layer, float x, float y, float z,
                    float level, float dx_x, float dx_y, float dx_z, float dy_x, float dy_y, float dy_z,
                    int offset_x, int offset_y, int offset_z, float reference) {
    if (mode == UNKNOWN) {
        if (!texture) return 0;
        mode = texture->mode;
    }
    struct fetch f = {texture, mode, form, form & 3, 0, 0, {x, y, z}, reference, {offset_x, offset_y, offset_z}};
    f32x4 dx = {dx_x, dx_y, dx_z, 0}, dy = {dy_x, dy_y, dy_z, 0};
    if (form & LAYERED) f.slice = __builtin_elementwise_min(layer, (u32)greater(texture->array_size - 1, 0));
    if (form & CUBE) {
        f.mode |= NORMALIZED_COORDINATES;
        f.slice *= FACES;
        f.face = face_of((f32x4){x, y, z, 0});
        f32x4 point = onto_face(f.face, (f32x4){x, y, z, 0});
        for (int axis = 0; axis < 2; axis++) f.position[axis] = (point[axis] / point.z + 1) / 2;
        dx = step_on_face(f.face, point, dx);
        dy = step_on_face(f.face, point, dy);
    }
    if (form & GATHER) return finish(&f, gather(&f));

    int fixed = 0;
    _Bool blends = 0;
    if (form & (LEVEL | GRADIENT) && mode & MIPMAPPED) {
        if (form & GRADIENT) level = __nvvm_lg2_approx_f(__builtin_fmaxf(square_length(&f, dx), square_length(&f, dy))) / 2;
        level = __builtin_fminf(__builtin_fmaxf(level + texture->bias, texture->min_level), texture->max_level);
        blends = mode & BLEND_LEVELS && !(form & INTEGER_COORDINATES);
        fixed = blends ? __nvvm_f2i_rn(level * WEIGHT_ONE) : __nvvm_f2i_rm(level + 0.5f) << WEIGHT_BITS;
    }
    float weight = (fixed & (WEIGHT_ONE - 1)) * (1.f / WEIGHT_ONE);
    f32x4 sum = -0.f;
#pragma nounroll
    for (int coarser = 0;; coarser++) {
        u32x4 texel = sample_level(&f, (fixed + coarser * (WEIGHT_ONE - 1)) >> WEIGHT_BITS);
        sum = blends ? accumulate(sum, coarser ? weight : 1 - weight, texel) : (f32x4)texel;
        if (!blends || coarser) return finish(&f, (u32x4)sum);
    }
}
