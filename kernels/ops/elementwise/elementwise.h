#include "kernels/ops/elements.h"
#include "kernels/ops/functions.h"
#include "kernels/ops/rows.h"

#define APPLY_FUNCTION(NAME, id, second, parameters, result) \
    case id:                                                 \
        value = (result);                                    \
        break;

KERNEL(elementwise) {
    u32 span = SPAN_FOR(THREADS, args.columns * args.row_count, POINTWISE_SPAN);
    EACH_ROW(row, args.columns, span) {
        LOCATE_ROW(row);
        u32 from = ROW_AT(input);
        u32 other = args.second_n0 != 0u ? REPEATED_ROW_AT(second) : 0u;
        u32 to = ROW_AT(output);
        EACH_ITEM(i) {
            float a = READ_FLOAT(args.types & 255u, input, from + i * args.input_s0);
            float b = args.scale;
            if (args.second_n0 != 0u)
                b = READ_FLOAT(args.types >> 8 & 255u, second, other + REPEATED_COLUMN(second, i));
            float value = 0.0f;
            switch (args.kind) { ELEMENTWISE_FUNCTIONS(APPLY_FUNCTION) }
            WRITE_FLOAT(args.types >> 16, output, to + i * args.output_s0, value);
        }
    }
}
