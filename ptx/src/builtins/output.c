// Device printf and assert. They copy the format and its arguments to the output buffer, in the layout that
// `abi::output` describes, and leave the formatting to the host.

typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;

struct output {
    u32 used, capacity, dropped, padding;
    char records[];
};

struct header {
    u32 size, stream;
};

enum { STDOUT = 1, STDERR = 2 };

// CUDA's printf takes no more, and prints the specifiers of any further ones as they are.
enum { MAX_ARGUMENTS = 32 };

extern struct output *__zluda_output(void);
extern void __zluda_fail_assertion(void);

// A record is encoded twice: first without memory, to find its size.
struct encoder {
    char *record;
    u32 size;
};

static void put_string(struct encoder *encoder, const char *text) {
    for (char byte = 1; byte != 0; encoder->size++) {
        byte = *text++;
        if (encoder->record) encoder->record[encoder->size] = byte;
    }
    encoder->size = (encoder->size + 7) & ~7u;
}

static void put_word(struct encoder *encoder, u64 word) {
    if (encoder->record) *(u64 *)(encoder->record + encoder->size) = word;
    encoder->size += 8;
}

// Arguments are promoted to 4 or 8 bytes, and aligned to their size.
static u64 take_argument(const char **arguments, _Bool is_wide) {
    u64 size = is_wide ? 8 : 4;
    const char *start = (const char *)(((u64)*arguments + size - 1) & -size);
    *arguments = start + size;
    return is_wide ? *(const u64 *)start : (u64)*(const int *)start;
}

static _Bool is_flag_or_digit(char c) {
    return (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '+' || c == ' ' || c == '#' || c == '\'';
}

static _Bool is_integer_conversion(char c) {
    return c == 'd' || c == 'i' || c == 'o' || c == 'u' || c == 'x' || c == 'X' || c == 'c';
}

static _Bool is_wide_conversion(char c) {
    char lower = c | 0x20;
    return lower == 'a' || (lower >= 'e' && lower <= 'g') || c == 'p' || c == 's' || c == 'n';
}

// Returns the number of arguments.
static int encode(struct encoder *encoder, const char *format, const char *arguments) {
    put_string(encoder, format);
    int count = 0;
    _Bool in_specifier = 0, is_long = 0;
    for (char c; (c = *format++) != 0 && arguments && count < MAX_ARGUMENTS;) {
        if (!in_specifier) {
            in_specifier = c == '%';
            is_long = 0;
        } else if (c == 'l' || c == 'L' || c == 'j' || c == 'z' || c == 't') {
            is_long = 1;
        } else if (c != 'h' && !is_flag_or_digit(c)) {
            in_specifier = c == '*';
            if (c != '*' && !is_integer_conversion(c) && !is_wide_conversion(c)) continue;
            u64 argument = take_argument(&arguments, is_wide_conversion(c) || (is_long && c != 'c'));
            if (c == 's') {
                put_string(encoder, argument ? (const char *)argument : "(null)");
            } else {
                put_word(encoder, argument);
            }
            count++;
        }
    }
    return count;
}

static char *reserve(u32 size) {
    struct output *output = __zluda_output();
    u32 used = output->used, expected;
    do {
        if (size > output->capacity - used) {
            __atomic_fetch_add(&output->dropped, 1, __ATOMIC_RELAXED);
            return 0;
        }
        expected = used;
        used = __sync_val_compare_and_swap(&output->used, expected, expected + size);
    } while (used != expected);
    return output->records + used;
}

__attribute__((noinline)) static int print(u32 stream, const char *format, const char *arguments) {
    struct encoder encoder = {0};
#pragma nounroll
    for (;;) {
        encoder.size = sizeof(struct header);
        int count = encode(&encoder, format, arguments);
        if (encoder.record) return count;
        encoder.record = reserve(encoder.size);
        if (!encoder.record) return -2;
        *(struct header *)encoder.record = (struct header){encoder.size, stream};
    }
}

int vprintf(const char *format, __builtin_va_list arguments) {
    return format ? print(STDOUT, format, (const char *)arguments) : -1;
}

void __assertfail(const char *condition, const char *file, u32 line, const char *function, u64 char_size) {
    struct {
        const char *file;
        u32 line;
        const char *function;
        u32 block[3], thread[3];
        const char *condition;
    } arguments = {
        file,
        line,
        function,
        {__nvvm_read_ptx_sreg_ctaid_x(), __nvvm_read_ptx_sreg_ctaid_y(), __nvvm_read_ptx_sreg_ctaid_z()},
        {__nvvm_read_ptx_sreg_tid_x(), __nvvm_read_ptx_sreg_tid_y(), __nvvm_read_ptx_sreg_tid_z()},
        condition,
    };
    print(STDERR, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", (const char *)&arguments);
    __zluda_fail_assertion();
}
