#include "cuda/rows.cuh"

namespace sure {
namespace {

template <class Unit>
sure_status gather_units(sure_context *ctx, void *out, const row_table table,
                         const index_list index, int64_t rows) {
  return generate_rows(
      ctx, (Unit *)out, rows, table.bytes / (int64_t)sizeof(Unit),
      [=] __device__(int64_t row, int64_t unit) { return table.read<Unit>(index[row], unit); });
}

} // namespace

sure_status gather_rows(sure_context *ctx, void *out, const row_table &table,
                        const index_list &index, int64_t rows) {
  return SURE_BY_UNIT(table.unit_for(out), gather_units, ctx, out, table, index, rows);
}

} // namespace sure
