// The C API, from C.
#include <eltjit/eltjit.h>

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, what, eltjit_last_error());
  exit(EXIT_FAILURE);
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) check((call) == ELTJIT_OK, #call, __LINE__)
#define FAILS(call, status, words) \
  check((call) == (status) && strstr(eltjit_last_error(), words) != NULL, #call, __LINE__)
#define INVALID(call, words) FAILS(call, ELTJIT_INVALID_ARGUMENT, words)
#define EQUALS(array, ...) \
  check(memcmp(array, (const float[]){__VA_ARGS__}, sizeof(array)) == 0, #array, __LINE__)

static eltjit_desc* matrix;  // 2x3
static eltjit_desc* rows;    // 2, at axis 0
static float x[6] = {1, 2, 3, 4, 5, 6};
static float y[2] = {2, 10};
static float ones[6] = {1, 1, 1, 1, 1, 1};

static eltjit_desc* vector(int64_t length) {
  eltjit_desc* desc = NULL;
  OK(eltjit_desc_create(ELTJIT_F32, 1, &length, NULL, &desc));
  return desc;
}

static void run_once(eltjit_kernel* kernel, size_t count, void* const* pointers) {
  OK(eltjit_kernel_run(kernel, count, pointers));
  eltjit_kernel_destroy(kernel);
}

static void descriptors(void) {
  eltjit_desc *blocked, *narrow, *strided, *scalar;
  eltjit_desc_info info;
  OK(eltjit_desc_create(ELTJIT_F32, 4, (int64_t[]){2, 17, 3, 5}, "nChw16c", &blocked));
  OK(eltjit_desc_with_type(blocked, ELTJIT_BF16, &narrow));
  CHECK(!eltjit_desc_equal(blocked, narrow));
  eltjit_desc_destroy(blocked);
  OK(eltjit_desc_inspect(narrow, &info));
  CHECK(info.type == ELTJIT_BF16 && info.rank == 4 && info.dims[1] == 17 && info.strides[3] == 16);
  CHECK(info.block_count == 1 && info.blocks[0].axis == 1 && info.blocks[0].size == 16 && info.bytes == 1920);

  OK(eltjit_desc_strided(ELTJIT_F32, 2, (int64_t[]){2, 3}, (int64_t[]){3, 1}, &strided));
  CHECK(eltjit_desc_equal(strided, matrix) && !eltjit_desc_equal(NULL, matrix));
  OK(eltjit_desc_create(ELTJIT_U8, 0, NULL, NULL, &scalar));
  OK(eltjit_desc_inspect(scalar, &info));
  CHECK(info.rank == 0 && info.bytes == 1);
  eltjit_desc_destroy(narrow);
  eltjit_desc_destroy(strided);
  eltjit_desc_destroy(scalar);
}

static void single_operators(void) {
  eltjit_kernel* kernel;
  float z[6], dy[2];
  OK(eltjit_unary(ELTJIT_OP_NEG, matrix, matrix, NULL, &kernel));
  run_once(kernel, 2, (void*[]){x, z});
  EQUALS(z, -1, -2, -3, -4, -5, -6);
  OK(eltjit_binary(ELTJIT_OP_SUB, matrix, rows, matrix, NULL, &kernel));
  run_once(kernel, 3, (void*[]){x, y, z});
  EQUALS(z, -1, 0, 1, -6, -5, -4);
  OK(eltjit_copy(rows, matrix, NULL, &kernel));
  run_once(kernel, 2, (void*[]){y, z});
  EQUALS(z, 2, 2, 2, 10, 10, 10);
  OK(eltjit_fill(matrix, NULL, &kernel));
  run_once(kernel, 2, (void*[]){&(float){7}, z});
  EQUALS(z, 7, 7, 7, 7, 7, 7);
  OK(eltjit_unary_backward(ELTJIT_OP_NEG, matrix, matrix, matrix, NULL, &kernel));
  run_once(kernel, 3, (void*[]){x, ones, z});
  EQUALS(z, -1, -1, -1, -1, -1, -1);
  OK(eltjit_binary_backward(ELTJIT_OP_MUL, matrix, rows, matrix, NULL, rows, NULL, &kernel));
  run_once(kernel, 4, (void*[]){x, y, ones, dy});
  EQUALS(dy, 6, 15);
}

static void options(void) {
  eltjit_kernel* kernel;
  eltjit_backend backend;
  float dx[6], dy[2];
  const eltjit_options chosen = {.backend = ELTJIT_BACKEND_SCALAR, .ties = ELTJIT_TIES_SPLIT};
  OK(eltjit_binary_backward(ELTJIT_OP_MIN, matrix, rows, matrix, matrix, rows, &chosen, &kernel));
  OK(eltjit_kernel_backend(kernel, &backend));
  CHECK(backend == ELTJIT_BACKEND_SCALAR);
  run_once(kernel, 5, (void*[]){x, y, ones, dx, dy});
  EQUALS(dx, 1, 0.5F, 0, 1, 1, 1);
  EQUALS(dy, 1.5F, 0);

  OK(eltjit_unary(ELTJIT_OP_TANH, matrix, matrix, &(eltjit_options){.accuracy = ELTJIT_ACCURACY_FAST},
                  &kernel));
  char* text;
  OK(eltjit_kernel_explain(kernel, &text));
  CHECK(strstr(text, "tanh") != NULL);
  free(text);
  run_once(kernel, 2, (void*[]){x, dx});
  CHECK(fabs(dx[0] - 0.76159416) < 4e-7);
}

// z = x y + 1, and its row sums.
static void program_and_gradient(void) {
  eltjit_program *program, *backward;
  eltjit_value operands[3], value;
  OK(eltjit_program_create(&program));
  OK(eltjit_program_input(program, matrix, &operands[0]));
  OK(eltjit_program_input(program, rows, &operands[1]));
  operands[2] = eltjit_constant(1);
  OK(eltjit_program_call(program, ELTJIT_OP_FMA, 3, operands, &value));
  OK(eltjit_program_output(program, matrix, value));
  OK(eltjit_program_sum(program, rows, value));
  OK(eltjit_gradient(program, 1, (int[]){1}, &backward));

  INVALID(eltjit_program_output(backward, matrix, value), "another program");
  INVALID(eltjit_program_call(program, ELTJIT_OP_ADD, 3, operands, &value), "add");
  INVALID(eltjit_program_call(program, ELTJIT_OP_ADD, 2, NULL, &value), "operands is null");
  INVALID(eltjit_gradient(program, 1, (int[]){5}, &backward), "5");

  eltjit_kernel* kernel;
  float z[6], sums[2], dy[2];
  OK(eltjit_compile(program, NULL, &kernel));
  eltjit_program_destroy(program);
  run_once(kernel, 4, (void*[]){x, y, z, sums});
  EQUALS(z, 3, 5, 7, 41, 51, 61);
  EQUALS(sums, 15, 153);
  OK(eltjit_compile(backward, NULL, &kernel));
  eltjit_program_destroy(backward);
  run_once(kernel, 5, (void*[]){x, y, ones, ones, dy});
  EQUALS(dy, 12, 30);
}

static void derivative(void) {
  eltjit_desc* row;
  eltjit_program* program;
  eltjit_value value, sums;
  OK(eltjit_desc_create(ELTJIT_F32, 1, (int64_t[]){8}, NULL, &row));
  OK(eltjit_program_create(&program));
  OK(eltjit_program_input(program, row, &value));
  OK(eltjit_program_reduce(program, ELTJIT_CUMSUM, value, 1, (int[]){0}, &sums));
  OK(eltjit_program_reduce(program, ELTJIT_REDUCE_MAX, value, 1, (int[]){0}, &value));
  OK(eltjit_program_call(program, ELTJIT_OP_ADD, 2, (eltjit_value[]){value, sums}, &value));
  OK(eltjit_program_output(program, row, value));
  eltjit_desc_destroy(row);

  eltjit_program *forward, *backward;
  eltjit_desc* saved[32];
  size_t count = 0;
  INVALID(eltjit_differentiate(program, 1, (int[]){0}, &forward, NULL, &count, saved), "backward is null");
  OK(eltjit_differentiate(program, 1, (int[]){0}, &forward, &backward, &count, saved));
  eltjit_program_destroy(program);
  CHECK(count == 1);
  eltjit_desc_destroy(saved[0]);

  eltjit_kernel* kernel;
  float input[8] = {1, 0, 3, 0, 0, 0, 0, 0}, z[8], most[1], dz[8] = {0, 1, 0, 0, 0, 0, 0, 1}, dx[8];
  int reads = 1;
  OK(eltjit_compile(forward, NULL, &kernel));
  eltjit_program_destroy(forward);
  run_once(kernel, 3, (void*[]){input, z, most});
  EQUALS(z, 4, 4, 7, 7, 7, 7, 7, 7);
  OK(eltjit_compile(backward, NULL, &kernel));
  eltjit_program_destroy(backward);
  OK(eltjit_kernel_reads(kernel, 1, &reads));
  CHECK(reads == 0);
  run_once(kernel, 5, (void*[]){input, NULL, most, dz, dx});
  EQUALS(dx, 2, 2, 3, 1, 1, 1, 1, 1);
}

static void names(void) {
  int number = -1;
  for (eltjit_op op = 0; op < eltjit_op_count(); ++op) {
    OK(eltjit_op_named(eltjit_op_name(op), &number));
    CHECK(number == op && eltjit_op_arity(op) >= 1);
  }
  for (eltjit_dtype type = 0; type < eltjit_dtype_count(); ++type) {
    OK(eltjit_dtype_named(eltjit_dtype_name(type), &number));
    CHECK(number == type);
  }
  OK(eltjit_dtype_named("Double", &number));
  CHECK(number == ELTJIT_F64 && strcmp(eltjit_op_name(ELTJIT_OP_MISH), "mish") == 0);
  CHECK(eltjit_op_name(-1) == NULL && eltjit_op_arity(eltjit_op_count()) == 0 &&
        eltjit_dtype_name(99) == NULL);
  INVALID(eltjit_op_named("cot", &number), "'cot'");
  INVALID(eltjit_dtype_named(NULL, &number), "name is null");
}

// index + 2^53, index as an f64 times 0.1, and random numbers.
static void typed_values(void) {
  eltjit_program* program;
  eltjit_desc *integers, *doubles;
  eltjit_value index, real, value;
  eltjit_dtype type;
  const int64_t large = INT64_C(1) << 53;
  OK(eltjit_desc_with_type(rows, ELTJIT_S64, &integers));
  OK(eltjit_desc_with_type(rows, ELTJIT_F64, &doubles));
  OK(eltjit_program_create(&program));
  OK(eltjit_program_index(program, -1, &index));
  OK(eltjit_program_call(program, ELTJIT_OP_ADD, 2, (eltjit_value[]){index, eltjit_constant_integer(large)},
                         &value));
  OK(eltjit_program_output(program, integers, value));
  OK(eltjit_program_cast(program, index, ELTJIT_F64, &real));
  OK(eltjit_program_call(program, ELTJIT_OP_MUL, 2, (eltjit_value[]){real, eltjit_constant_double(0.1)},
                         &value));
  OK(eltjit_program_type(program, value, &type));
  OK(eltjit_program_output(program, doubles, value));
  OK(eltjit_program_uniform(program, eltjit_constant_integer(7), &value));
  OK(eltjit_program_output(program, rows, value));
  INVALID(eltjit_program_call(program, ELTJIT_OP_BIT_NOT, 1, &real, &value), "f64");
  INVALID(eltjit_program_cast(program, real, 99, &value), "type number 99");

  eltjit_kernel* kernel;
  int64_t counted[2];
  double scaled[2];
  float drawn[2];
  OK(eltjit_compile(program, &(eltjit_options){.accuracy = ELTJIT_ACCURACY_NATIVE}, &kernel));
  run_once(kernel, 3, (void*[]){counted, scaled, drawn});
  CHECK(type == ELTJIT_F64 && counted[1] == large + 1 && scaled[1] == 0.1);
  CHECK(drawn[0] != drawn[1] && drawn[0] >= 0 && drawn[0] < 1);
  eltjit_program_destroy(program);
  eltjit_desc_destroy(integers);
  eltjit_desc_destroy(doubles);
}

static void reductions(void) {
  // Of {1, 2, 3}, at its first element.
  const double expected[9] = {6, 3, 1, 2, 0.0900306, -2.4076060, 3.4076060, -1, 0.4472136};
  const int last = -1;
  eltjit_program* program;
  eltjit_value input, values[9];
  OK(eltjit_program_create(&program));
  OK(eltjit_program_input(program, matrix, &input));
  for (int i = ELTJIT_REDUCE_SUM; i <= ELTJIT_LOGSUMEXP; ++i) {
    OK(eltjit_program_reduce(program, i, input, 1, &last, &values[i]));
  }
  OK(eltjit_program_layer_norm(program, input, 1, &last, eltjit_constant_double(1.0 / 3), &values[7]));
  OK(eltjit_program_rms_norm(program, input, 1, &last, eltjit_constant_double(1.0 / 3), &values[8]));
  INVALID(eltjit_program_reduce(program, -1, input, 1, &last, &input), "reduction number -1");
  INVALID(eltjit_program_reduce(program, ELTJIT_MEAN, input, 1, NULL, &input), "axes is null");
  INVALID(eltjit_program_reduce(program, ELTJIT_MEAN, input, 2, (int[]){1, 1}, &input), "twice");

  float z[9][6];
  void* pointers[10] = {x};
  for (int i = 0; i < 9; ++i) {
    OK(eltjit_program_output(program, matrix, values[i]));
    pointers[i + 1] = z[i];
  }
  eltjit_kernel* kernel;
  OK(eltjit_compile(program, NULL, &kernel));
  run_once(kernel, 10, pointers);
  for (int i = 0; i < 9; ++i) CHECK(fabs(z[i][0] - expected[i]) < 1e-6);
  eltjit_program_destroy(program);
}

static void views(void) {
  eltjit_desc *line = vector(6), *parts, *columns, *bound;
  eltjit_desc_info info;
  int64_t width = 2;
  OK(eltjit_desc_split(line, 0, 2, &parts));
  CHECK(eltjit_desc_equal(parts, matrix));
  OK(eltjit_desc_slice(parts, 1, 1, ELTJIT_DYNAMIC(0), &columns));
  OK(eltjit_desc_inspect(columns, &info));
  CHECK(info.dims[1] == ELTJIT_DYNAMIC(0) && info.bytes == SIZE_MAX);
  INVALID(eltjit_desc_bind(columns, 0, NULL, &bound), "dynamic(0)");
  OK(eltjit_desc_bind(columns, 1, &width, &bound));
  OK(eltjit_desc_inspect(bound, &info));
  CHECK(info.dims[1] == 2 && info.bytes == sizeof(x));

  eltjit_kernel* kernel;
  float z[6] = {0};
  OK(eltjit_copy(columns, columns, NULL, &kernel));
  INVALID(eltjit_kernel_run(kernel, 3, (void*[]){x, z, &(int64_t){3}}), "slice");
  run_once(kernel, 3, (void*[]){x, z, &width});
  EQUALS(z, 0, 2, 3, 0, 5, 6);
  eltjit_desc_destroy(line);
  eltjit_desc_destroy(parts);
  eltjit_desc_destroy(columns);
  eltjit_desc_destroy(bound);
}

static void function_and_cache(void) {
  eltjit_kernel *kernel, *again;
  eltjit_cache_info before, after;
  eltjit_function function;
  OK(eltjit_cache_stats(&before));
  OK(eltjit_binary(ELTJIT_OP_MAX, matrix, rows, matrix, NULL, &kernel));
  OK(eltjit_binary(ELTJIT_OP_MAX, matrix, rows, matrix, NULL, &again));
  eltjit_kernel_destroy(again);
  OK(eltjit_cache_stats(&after));
  CHECK(after.misses == before.misses + 1 && after.hits == before.hits + 1 && after.bytes > before.bytes);

  INVALID(eltjit_kernel_function(kernel, 2, &function), "2");
  INVALID(eltjit_kernel_function(kernel, 99, &function), "99");
  OK(eltjit_kernel_function(kernel, 3, &function));
  OK(eltjit_set_cache_capacity(0));
  OK(eltjit_cache_stats(&after));
  CHECK(after.kernels == 0 && after.capacity == 0 && after.evictions > before.evictions);
  float z[6];
  ((void (*)(const float*, const float*, float*))function)(x, y, z);
  EQUALS(z, 2, 2, 3, 10, 10, 10);
  eltjit_kernel_destroy(kernel);
  OK(eltjit_set_cache_capacity(before.capacity));
}

static void count_down(void* pool, int count, eltjit_task task, void* work) {
  *(int*)pool += count;
  while (count-- > 0) task(work, count);
}

static void own_pool(void) {
  const int length = 1 << 22;
  eltjit_desc* desc = vector(length);
  float* z = calloc(length, sizeof(float));
  eltjit_kernel* kernel;
  eltjit_backend backend;
  int tasks = 0, filled = 0;
  CHECK(z != NULL);
  OK(eltjit_fill(desc, NULL, &kernel));
  INVALID(eltjit_kernel_run_on(kernel, NULL, NULL, 2, (void*[]){y, z}), "parallel_for is null");
  OK(eltjit_kernel_run_on(kernel, count_down, &tasks, 2, (void*[]){y, z}));
  for (int i = 0; i < length; ++i) filled += z[i] == y[0];
  OK(eltjit_kernel_backend(kernel, &backend));
  CHECK(filled == length && (tasks > 1 || backend > ELTJIT_BACKEND_AVX2));
  free(z);
  eltjit_kernel_destroy(kernel);
  eltjit_desc_destroy(desc);
}

static void windows_and_tables(void) {
  eltjit_desc *six = vector(6), *padded = NULL, *windows = NULL, *three = NULL;
  OK(eltjit_desc_pad(six, 0, 1, 0, &padded));
  OK(eltjit_desc_window(padded, 0, 3, 2, 1, &windows));
  OK(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){3, 1}, NULL, &three));
  eltjit_program* program = NULL;
  eltjit_table table;
  eltjit_value patches, index, element;
  OK(eltjit_program_create(&program));
  OK(eltjit_program_padded_input(program, windows, eltjit_constant(100), &patches));
  OK(eltjit_program_table(program, six, &table));
  OK(eltjit_program_index(program, 0, &index));
  OK(eltjit_program_at(program, table, 1, &index, NULL, &element));
  OK(eltjit_program_sum(program, three, patches));
  OK(eltjit_program_scatter(program, six, 1, &index, element));
  OK(eltjit_program_scatter_add(program, six, 1, &index, element));
  OK(eltjit_program_require(program, element, "an element is 0"));
  eltjit_kernel* kernel = NULL;
  OK(eltjit_compile(program, NULL, &kernel));
  float sums[3], named[6] = {9, 9, 9, 9, 9, 9}, added[6], zeros[6] = {0};
  INVALID(eltjit_kernel_run(kernel, 5, (void*[]){x, zeros, sums, named, added}), "an element is 0");
  run_once(kernel, 5, (void*[]){x, x, sums, named, added});
  EQUALS(sums, 103, 9, 15);
  EQUALS(named, 1, 2, 3, 9, 9, 9);
  EQUALS(added, 3, 6, 9, 0, 0, 0);
  eltjit_program_destroy(program);
  eltjit_desc_destroy(three);
  eltjit_desc_destroy(windows);
  eltjit_desc_destroy(padded);
  eltjit_desc_destroy(six);
}

static void bad_input(void) {
  const int64_t dims[9] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  eltjit_desc* desc = NULL;
  eltjit_kernel* kernel = NULL;
  FAILS(eltjit_desc_create(ELTJIT_F32, 9, dims, NULL, &desc), ELTJIT_LIMIT_EXCEEDED, "9");
  INVALID(eltjit_desc_create(ELTJIT_F32, 4, dims, "nchq", &desc), "nchq");
  INVALID(eltjit_desc_create(256, 1, dims, NULL, &desc), "type number 256");
  INVALID(eltjit_desc_create(ELTJIT_F32, 1, NULL, NULL, &desc), "dims is null");
  INVALID(eltjit_desc_create(ELTJIT_F32, 1, dims, NULL, NULL), "result is null");
  INVALID(eltjit_desc_strided(ELTJIT_F32, 1, dims, NULL, &desc), "strides is null");
  INVALID(eltjit_binary(ELTJIT_OP_ADD, matrix, NULL, matrix, NULL, &kernel), "y is null");
  INVALID(eltjit_unary(eltjit_op_count(), matrix, matrix, NULL, &kernel), "operator number");
  INVALID(eltjit_fill(matrix, &(eltjit_options){.backend = -1}, &kernel), "backend number -1");
  INVALID(eltjit_fill(matrix, &(eltjit_options){.accuracy = 3}, &kernel), "accuracy number 3");
  INVALID(eltjit_fill(matrix, &(eltjit_options){.ties = 3}, &kernel), "tie rule number 3");
  INVALID(eltjit_compile(NULL, NULL, &kernel), "program is null");
  INVALID(eltjit_kernel_run(NULL, 0, NULL), "kernel is null");
  CHECK(desc == NULL && kernel == NULL);

  float z[6] = {0};
  OK(eltjit_copy(matrix, matrix, NULL, &kernel));
  INVALID(eltjit_kernel_run(kernel, 2, NULL), "pointers is null");
  INVALID(eltjit_kernel_run(kernel, 2, (void*[]){NULL, z}), "null");
  INVALID(eltjit_kernel_run(kernel, 3, (void*[]){x, z, z}), "3");
  EQUALS(z, 0, 0, 0, 0, 0, 0);
  eltjit_kernel_destroy(kernel);

  eltjit_desc_destroy(NULL);
  eltjit_program_destroy(NULL);
  eltjit_kernel_destroy(NULL);
}

static void* fail_on_a_thread(void* unused) {
  CHECK(eltjit_last_error()[0] == '\0');
  INVALID(eltjit_kernel_run(NULL, 0, NULL), "kernel is null");
  return unused;
}

static void message_of_each_thread(void) {
  pthread_t thread;
  INVALID(eltjit_program_output(NULL, matrix, eltjit_constant(0)), "program is null");
  CHECK(pthread_create(&thread, NULL, fail_on_a_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(strcmp(eltjit_last_error(), "program is null") == 0);
}

int main(void) {
  eltjit_desc* pair = vector(2);
  OK(eltjit_desc_at_axis(pair, 0, &rows));
  eltjit_desc_destroy(pair);
  OK(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){2, 3}, NULL, &matrix));

  descriptors();
  single_operators();
  options();
  program_and_gradient();
  derivative();
  names();
  typed_values();
  reductions();
  views();
  windows_and_tables();
  function_and_cache();
  own_pool();
  bad_input();
  message_of_each_thread();

  eltjit_desc_destroy(matrix);
  eltjit_desc_destroy(rows);
  return EXIT_SUCCESS;
}
