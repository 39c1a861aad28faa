// Frozen: a user's program that makes every call that release 0.2 added to the C API, and checks what it
// gets.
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

static float x[] = {1, 3, -2, 2};
static eltjit_desc* matrix;
static eltjit_program* program;

static eltjit_value start(void) {
  eltjit_value input;
  OK(eltjit_program_create(&program));
  OK(eltjit_program_input(program, matrix, &input));
  return input;
}

// Whether the value's elements are within `slack` of these.
static int gives(eltjit_value value, const float* expected, float slack) {
  eltjit_kernel* kernel;
  float z[4];
  int is_near = 1;
  OK(eltjit_program_output(program, matrix, value));
  OK(eltjit_compile(program, &(eltjit_options){.accuracy = ELTJIT_ACCURACY_NATIVE, .ties = ELTJIT_TIES_SPLIT},
                    &kernel));
  OK(eltjit_kernel_run(kernel, 2, (void*[]){x, z}));
  eltjit_kernel_destroy(kernel);
  eltjit_program_destroy(program);
  for (int at = 0; at < 4; ++at) is_near &= z[at] - expected[at] <= slack && expected[at] - z[at] <= slack;
  return is_near;
}

static void reductions(void) {
  const eltjit_reduction kinds[] = {ELTJIT_REDUCE_SUM, ELTJIT_REDUCE_MAX,  ELTJIT_REDUCE_MIN, ELTJIT_MEAN,
                                    ELTJIT_SOFTMAX,    ELTJIT_LOG_SOFTMAX, ELTJIT_LOGSUMEXP};
  const float results[][4] = {{4, 4, 0, 0},
                              {3, 3, 2, 2},
                              {1, 1, -2, -2},
                              {2, 2, 0, 0},
                              {0.1192F, 0.8808F, 0.018F, 0.982F},
                              {-2.1269F, -0.1269F, -4.0181F, -0.0181F},
                              {3.1269F, 3.1269F, 2.0181F, 2.0181F}};
  const int last[] = {-1};
  eltjit_value value;
  for (int at = 0; at < 7; ++at) {
    value = start();
    OK(eltjit_program_reduce(program, kinds[at], value, 1, last, &value));
    EXPECT(gives(value, results[at], 1e-4F));
  }
  value = start();
  OK(eltjit_program_layer_norm(program, value, 1, last, eltjit_constant_double(1e-9), &value));
  EXPECT(gives(value, (float[]){-1, 1, -1, 1}, 1e-5F));
  value = start();
  OK(eltjit_program_rms_norm(program, value, 1, last, eltjit_constant(0), &value));
  EXPECT(gives(value, (float[]){0.4472F, 1.3416F, -1, 1}, 1e-4F));
}

static void integers(void) {
  eltjit_value value;
  eltjit_dtype type;
  start();
  OK(eltjit_program_index(program, 0, &value));
  OK(eltjit_program_type(program, value, &type));
  EXPECT(type == ELTJIT_S64);
  OK(eltjit_program_call(program, ELTJIT_OP_SHIFT_LEFT, 2,
                         (eltjit_value[]){value, eltjit_constant_integer(3)}, &value));
  OK(eltjit_program_cast(program, value, ELTJIT_F8_E5M2, &value));
  EXPECT(gives(value, (float[]){0, 0, 8, 8}, 0));
  start();
  OK(eltjit_program_uniform(program, eltjit_constant_integer(5), &value));
  EXPECT(gives(value, (float[]){0.5F, 0.5F, 0.5F, 0.5F}, 0.5F));
}

static void descriptors(void) {
  eltjit_desc *line, *bound, *part, *halves;
  eltjit_kernel* kernel;
  int64_t length = 4;
  float z[] = {0, 0, 0, 0};
  OK(eltjit_desc_create(ELTJIT_F32, 1, (int64_t[]){ELTJIT_DYNAMIC(0)}, NULL, &line));
  OK(eltjit_desc_bind(line, 1, &length, &bound));
  OK(eltjit_desc_split(bound, 0, 2, &halves));
  OK(eltjit_desc_slice(line, 0, 1, 2, &part));
  OK(eltjit_unary(ELTJIT_OP_SIGN, part, part, NULL, &kernel));
  OK(eltjit_kernel_run(kernel, 3, (void*[]){x, z, &length}));
  EXPECT(z[0] == 0 && z[1] == 1 && z[2] == -1 && z[3] == 0);
  eltjit_kernel_destroy(kernel);
  eltjit_desc_destroy(line);
  eltjit_desc_destroy(bound);
  eltjit_desc_destroy(part);
  eltjit_desc_destroy(halves);
}

static void names(void) {
  eltjit_dtype type;
  eltjit_op op;
  OK(eltjit_dtype_named("float64", &type));
  OK(eltjit_op_named("MISH", &op));
  EXPECT(type == ELTJIT_F64 && strcmp(eltjit_dtype_name(ELTJIT_BOOLEAN), "boolean") == 0);
  EXPECT(eltjit_dtype_count() > ELTJIT_F8_E5M2 && op == ELTJIT_OP_MISH && eltjit_op_count() > op);
  EXPECT(strcmp(eltjit_op_name(ELTJIT_OP_FLOOR_DIV), "floor_div") == 0 &&
         eltjit_op_arity(ELTJIT_OP_POW) == 2);
}

int main(void) {
  OK(eltjit_desc_create(ELTJIT_F32, 2, (int64_t[]){2, 2}, NULL, &matrix));
  reductions();
  integers();
  descriptors();
  names();
  eltjit_desc_destroy(matrix);
  return 0;
}
