// Frozen: a user's program that makes every call of release 0.1's C API, and checks what it gets.
#include <eltjit/eltjit.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "program.c:%d failed; the last error is '%s'\n", line, eltjit_last_error());
  exit(1);
}
#define EXPECT(...) expect((__VA_ARGS__), __LINE__)
#define OK(...) EXPECT((__VA_ARGS__) == ELTJIT_OK)
#define HOLDS(array, ...) EXPECT(memcmp(array, (float[]){__VA_ARGS__}, sizeof(array)) == 0)

// What a call must not write beyond: a struct that grew would.
#define GUARDED(type) \
  struct {            \
    type it;          \
    uint64_t guard;   \
  }

static eltjit_desc *matrix, *row, *one;
static float x[] = {0, 1, 2, 3, 4, 5}, w[] = {1, 2, 3}, ones[] = {1, 1, 1, 1, 1, 1};

static void run_once(eltjit_kernel* kernel, size_t count, void* const* pointers) {
  OK(eltjit_kernel_run(kernel, count, pointers));
  eltjit_kernel_destroy(kernel);
}

static void descriptors(void) {
  eltjit_desc *blocked, *placed, *retyped, *view;
  GUARDED(eltjit_desc_info) info = {.guard = 7};
  OK(eltjit_desc_create(ELTJIT_BF16, 4, (int64_t[]){2, 24, 3, 5}, "nChw16c", &blocked));
  OK(eltjit_desc_inspect(blocked, &info.it));
  EXPECT(info.it.type == ELTJIT_BF16 && info.it.rank == 4 && info.it.dims[1] == 24 &&
         info.it.strides[1] == 240);
  EXPECT(info.it.block_count == 1 && info.it.blocks[0].axis == 1 && info.it.blocks[0].size == 16);
  EXPECT(info.it.bytes == 1920 && info.guard == 7);
  OK(eltjit_desc_at_axis(blocked, 0, &placed));
  OK(eltjit_desc_with_type(blocked, ELTJIT_BF16, &retyped));
  OK(eltjit_desc_strided(ELTJIT_F32, 2, (int64_t[]){2, 3}, (int64_t[]){3, 1}, &view));
  EXPECT(!eltjit_desc_equal(blocked, placed) && eltjit_desc_equal(blocked, retyped) &&
         eltjit_desc_equal(view, matrix));
  eltjit_desc_destroy(view);
  eltjit_desc_destroy(retyped);
  eltjit_desc_destroy(placed);
  eltjit_desc_destroy(blocked);
}

static void types(void) {
  const struct {
    eltjit_dtype type;
    uint32_t bits;
  } rows[] = {{ELTJIT_F32, 0x43960000},
              {ELTJIT_BF16, 0x4396},
              {ELTJIT_F16, 0x5CB0},
              {ELTJIT_S8, 127},
              {ELTJIT_U8, 255}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; ++i) {
    float value = 300;
    uint32_t filled = 0, copied = 0;
    eltjit_desc* z;
    eltjit_kernel* kernel;
    OK(eltjit_desc_with_type(one, rows[i].type, &z));
    OK(eltjit_fill(z, NULL, &kernel));
    run_once(kernel, 2, (void*[]){&value, &filled});
    OK(eltjit_copy(one, z, NULL, &kernel));
    run_once(kernel, 2, (void*[]){&value, &copied});
    EXPECT(filled == rows[i].bits && copied == rows[i].bits);
    eltjit_desc_destroy(z);
  }
}

// Each operator's number, on as many as it takes of an input and the constants 2 and 3.
static void operators(void) {
  const struct {
    eltjit_op op;
    unsigned arity;
    float x, z;
  } rows[] = {{ELTJIT_OP_ADD, 2, 5, 7},
              {ELTJIT_OP_SUB, 2, 5, 3},
              {ELTJIT_OP_MUL, 2, 5, 10},
              {ELTJIT_OP_DIV, 2, 5, 2.5F},
              {ELTJIT_OP_MIN, 2, 5, 2},
              {ELTJIT_OP_MAX, 2, 5, 5},
              {ELTJIT_OP_TANH, 1, 1, 0.7615942F},
              {ELTJIT_OP_NEG, 1, 5, -5},
              {ELTJIT_OP_ABS, 1, -5, 5},
              {ELTJIT_OP_SQRT, 1, 9, 3},
              {ELTJIT_OP_RSQRT, 1, 4, 0.5F},
              {ELTJIT_OP_FMA, 3, 5, 13},
              {ELTJIT_OP_CLAMP, 3, 5, 3},
              {ELTJIT_OP_EQ, 2, 2, 1},
              {ELTJIT_OP_EQ, 2, 1, 0},
              {ELTJIT_OP_NE, 2, 5, 1},
              {ELTJIT_OP_LT, 2, 1, 1},
              {ELTJIT_OP_LT, 2, 2, 0},
              {ELTJIT_OP_LE, 2, 2, 1},
              {ELTJIT_OP_LE, 2, 5, 0},
              {ELTJIT_OP_GT, 2, 5, 1},
              {ELTJIT_OP_GT, 2, 2, 0},
              {ELTJIT_OP_GE, 2, 2, 1},
              {ELTJIT_OP_GE, 2, 1, 0},
              {ELTJIT_OP_SELECT, 3, 5, 2},
              {ELTJIT_OP_FLOOR, 1, 3.5F, 3},
              {ELTJIT_OP_ROUND, 1, 3.5F, 4},
              {ELTJIT_OP_EXP, 1, 1, 2.7182818F},
              {ELTJIT_OP_LOG, 1, 2, 0.6931472F},
              {ELTJIT_OP_ERF, 1, 1, 0.8427008F},
              {ELTJIT_OP_SIGMOID, 1, 1, 0.7310586F},
              {ELTJIT_OP_RELU, 1, -5, 0},
              {ELTJIT_OP_LEAKY_RELU, 2, -5, -10},
              {ELTJIT_OP_GELU, 1, 1, 0.8413447F},
              {ELTJIT_OP_GELU_TANH, 1, 1, 0.8411920F},
              {ELTJIT_OP_SILU, 1, 2, 1.7615942F},
              {ELTJIT_OP_HARDSWISH, 1, 1.5F, 1.125F},
              {ELTJIT_OP_HARDSIGMOID, 1, 1.5F, 0.75F},
              {ELTJIT_OP_SOFTPLUS, 1, 1, 1.3132617F}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; ++i) {
    eltjit_program* program;
    eltjit_kernel* kernel;
    eltjit_value operands[3] = {{{0, 0}}, eltjit_constant(2), eltjit_constant(3)};
    GUARDED(eltjit_value) result = {.guard = 7};
    float z = rows[i].x;
    OK(eltjit_program_create(&program));
    OK(eltjit_program_input(program, one, &operands[0]));
    OK(eltjit_program_call(program, rows[i].op, rows[i].arity, operands, &result.it));
    OK(eltjit_program_output(program, one, result.it));
    OK(eltjit_compile(program, NULL, &kernel));
    eltjit_program_destroy(program);
    run_once(kernel, 2, (void*[]){&z, &z});
    EXPECT(z > rows[i].z - 2e-6F && z < rows[i].z + 2e-6F && result.guard == 7);
  }
}

static void sums_and_gradients(void) {
  eltjit_program *program, *backward;
  eltjit_kernel* kernel;
  eltjit_value operands[2], product;
  float total[1], dx[6], dw[3];
  OK(eltjit_program_create(&program));
  OK(eltjit_program_input(program, matrix, &operands[0]));
  OK(eltjit_program_input(program, row, &operands[1]));
  OK(eltjit_program_call(program, ELTJIT_OP_MUL, 2, operands, &product));
  OK(eltjit_program_sum(program, one, product));
  OK(eltjit_compile(program, NULL, &kernel));
  run_once(kernel, 3, (void*[]){x, w, total});
  HOLDS(total, 34);
  OK(eltjit_gradient(program, 2, (int[]){0, 1}, &backward));
  OK(eltjit_compile(backward, NULL, &kernel));
  run_once(kernel, 5, (void*[]){x, w, ones, dx, dw});
  HOLDS(dx, 1, 2, 3, 1, 2, 3);
  HOLDS(dw, 3, 5, 7);
  eltjit_program_destroy(backward);
  eltjit_program_destroy(program);

  OK(eltjit_unary_backward(ELTJIT_OP_NEG, row, row, row, NULL, &kernel));
  run_once(kernel, 3, (void*[]){x, w, dw});
  HOLDS(dw, -1, -2, -3);
  const eltjit_ties rules[] = {ELTJIT_TIES_FIRST, ELTJIT_TIES_SPLIT, ELTJIT_TIES_SECOND};
  for (int i = 0; i < 3; ++i) {
    const eltjit_options options = {ELTJIT_BACKEND_ANY, ELTJIT_ACCURACY_ACCURATE, rules[i]};
    OK(eltjit_binary_backward(ELTJIT_OP_MAX, row, row, row, NULL, row, &options, &kernel));
    run_once(kernel, 4, (void*[]){w, w, ones, dw});
    EXPECT(dw[2] == 0.5F * (float)i);
  }
}

static void backwards(void* pool, int count, eltjit_task task, void* work) {
  *(int*)pool += count;
  while (count > 0) task(work, --count);
}

static void ways_to_run(void) {
  enum { size = 1 << 20 };
  static float z[size];
  eltjit_desc* large;
  eltjit_kernel* kernel;
  eltjit_function function;
  eltjit_backend backend;
  char* text;
  int tasks = 0;
  OK(eltjit_desc_create(ELTJIT_F32, 1, (int64_t[]){size}, NULL, &large));
  OK(eltjit_binary(ELTJIT_OP_ADD, large, one, large, NULL, &kernel));
  eltjit_desc_destroy(large);
  OK(eltjit_kernel_run_on(kernel, backwards, &tasks, 3, (void*[]){z, ones, z}));
  OK(eltjit_kernel_function(kernel, 3, &function));
  ((void (*)(const float*, const float*, float*))function)(z, ones, z);
  OK(eltjit_kernel_backend(kernel, &backend));
  EXPECT(backend == ELTJIT_BACKEND_ONEDNN || backend == ELTJIT_BACKEND_SCALAR ||
         ((backend == ELTJIT_BACKEND_AVX512 || backend == ELTJIT_BACKEND_AVX2) && tasks > 1));
  OK(eltjit_kernel_explain(kernel, &text));
  EXPECT(strstr(text, "add") != NULL);
  free(text);
  run_once(kernel, 3, (void*[]){z, ones, z});
  for (int i = 0; i < size; ++i) EXPECT(z[i] == 3);

  // Whatever follows the options must not be read.
  const struct {
    eltjit_options it;
    int beyond[4];
  } options = {{ELTJIT_BACKEND_SCALAR, ELTJIT_ACCURACY_FAST, ELTJIT_TIES_FIRST}, {-1, -1, -1, -1}};
  OK(eltjit_unary(ELTJIT_OP_TANH, one, one, &options.it, &kernel));
  OK(eltjit_kernel_backend(kernel, &backend));
  EXPECT(backend == ELTJIT_BACKEND_SCALAR);
  eltjit_kernel_destroy(kernel);
}

static void errors(void) {
  eltjit_desc* desc = NULL;
  eltjit_kernel* kernel = NULL;
  EXPECT(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){2, 3}, "nchw", &desc) == ELTJIT_INVALID_ARGUMENT);
  EXPECT(strstr(eltjit_last_error(), "nchw") != NULL && desc == NULL);
  EXPECT(eltjit_desc_create(ELTJIT_F32, 1, (int64_t[]){INT64_MAX}, NULL, &desc) == ELTJIT_LIMIT_EXCEEDED);
  EXPECT(eltjit_unary(ELTJIT_OP_NEG, NULL, one, NULL, &kernel) == ELTJIT_INVALID_ARGUMENT && kernel == NULL);
  EXPECT(ELTJIT_UNSUPPORTED == 3 && ELTJIT_OUT_OF_MEMORY == 4 && ELTJIT_INTERNAL == 5);
}

static void cache(void) {
  GUARDED(eltjit_cache_info) before = {.guard = 7}, after = {.guard = 7};
  OK(eltjit_set_cache_capacity(0));
  OK(eltjit_set_cache_capacity(1 << 20));
  OK(eltjit_cache_stats(&before.it));
  for (int i = 0; i < 3; ++i) {
    eltjit_kernel* kernel;
    OK(eltjit_fill(row, NULL, &kernel));
    eltjit_kernel_destroy(kernel);
  }
  OK(eltjit_cache_stats(&after.it));
  EXPECT(after.it.hits == before.it.hits + 2 && after.it.misses == before.it.misses + 1);
  EXPECT(after.it.evictions > 0 && after.it.kernels == 1 && after.it.bytes > 0);
  EXPECT(after.it.capacity == 1 << 20 && after.guard == 7);
}

int main(void) {
  OK(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){2, 3}, NULL, &matrix));
  OK(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){1, 3}, NULL, &row));
  OK(eltjit_desc_create(ELTJIT_F32, 0, NULL, NULL, &one));
  descriptors();
  types();
  operators();
  sums_and_gradients();
  ways_to_run();
  errors();
  cache();
  eltjit_desc_destroy(one);
  eltjit_desc_destroy(row);
  eltjit_desc_destroy(matrix);
  return 0;
}
