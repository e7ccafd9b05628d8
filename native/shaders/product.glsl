// What the two matrix shaders share: finding a workgroup's work, reading its inputs and writing its outputs.
#include "shaders/weights.glsl"
#include "shaders/product.h"

layout(local_size_x = COLI_PRODUCT_THREADS) in;
layout(push_constant) uniform Push { ColiProductPush push; };

layout(constant_id = COLI_CONSTANT_TOKENS) const uint TOKENS = 1; // the most in a job
// Whether the matrix is a gate, and the outputs are its activation with `up`.
layout(constant_id = COLI_CONSTANT_GATED) const bool GATED = false;
layout(constant_id = COLI_CONSTANT_LAYOUT) const uint LAYOUT = 0;
layout(constant_id = COLI_CONSTANT_UP_LAYOUT) const uint UP_LAYOUT = 0;
// Whether a row of inputs may begin at any float, and end within a step.
layout(constant_id = COLI_CONSTANT_RAGGED_INPUTS) const bool RAGGED_INPUTS = false;

layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Jobs { ColiJob at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Experts { ColiDeviceExpert at[]; };

struct Work {
  Matrix matrix, up;
  ColiAddress bias, up_bias;
  uint row;          // its first output
  uint first, count; // its tokens or sorted picks
};

// A job is cut into workgroups of `outputs` rows. Those with nothing to do get a count of 0.
Work find_work(uint outputs) {
  uint parts = ceil_div(push.rows, outputs), job = group_number() / parts;
  Work work = Work(Matrix(push.matrix, push.rows, push.columns, push.group),
                   Matrix(push.up, push.rows, push.columns, push.up_group), push.bias, push.up_bias,
                   group_number() % parts * outputs, job * TOKENS, 0);
  if (!is_set(push.jobs)) {
    if (work.first < push.count) work.count = min(TOKENS, push.count - work.first);
    return work;
  }
  if (job >= push.count) return work;
  work.count = Jobs(push.jobs).at[job].count;
  if (work.count == 0) return work;
  work.first = Jobs(push.jobs).at[job].first;
  uint expert = Jobs(push.jobs).at[job].expert;
  Experts experts = Experts(push.experts);
  if (GATED) {
    work.matrix.address = experts.at[expert].gate;
    work.up.address = experts.at[expert].up;
    work.bias = experts.at[expert].biases.gate;
    work.up_bias = experts.at[expert].biases.up;
  } else {
    work.matrix.address = experts.at[expert].down;
    work.bias = experts.at[expert].biases.down;
  }
  return work;
}

// Experts keep their inner values in the sorted order. A token past the job's last repeats that one.
ColiAddress inputs_of(Work work, uint token) {
  uint line = work.first + min(token, work.count - 1);
  if (GATED && is_set(push.jobs)) line = Words(push.picks).at[line] / push.top_k;
  return at(push.inputs, line, 4 * push.columns);
}

Floats outputs_of(Work work, uint token) {
  uint line = work.first + token;
  if (!GATED && is_set(push.jobs)) line = Words(push.picks).at[line];
  return Floats(at(push.outputs, line, 4 * push.rows));
}

vec4 floats_at(Floats line, uint column) {
  uvec4 columns = min(column + uvec4(0, 1, 2, 3), push.columns - 1);
  return vec4(line.at[columns.x], line.at[columns.y], line.at[columns.z], line.at[columns.w]);
}

// Zero past the edge.
Octet input_octet(ColiAddress line, uint column) {
  if (!RAGGED_INPUTS) {
    Quads quads = Quads(after(line, 4 * column));
    return Octet(quads.at[0], quads.at[1]);
  }
  Octet values = Octet(floats_at(Floats(line), column), floats_at(Floats(line), column + 4));
  return first_of(values, int(push.columns - column));
}

// Comparisons keep a NaN, where min and max need not.
float at_most(float value, float most) { return value > most ? most : value; }
float within(float value, float most) { return -at_most(-at_most(value, most), most); }

// A driver may build tanh from exponentials, which overflow. Past 10 it rounds to 1 anyway.
float softened(float value, float soft) { return soft > 0 ? tanh(within(value / soft, 10)) * soft : value; }

// As in kernels/expert/gated.c.
float activated(float gate, float up) {
  if (push.limit > 0) {
    gate = at_most(gate, push.limit);
    up = within(up, push.limit);
  }
  float sloped = gate * push.slope;
  if (push.gelu != 0) sloped *= 1.59576912 * (1 + 0.044715 * gate * gate);
  float opening = 1 / (1 + exp(at_most(-sloped, 80)));
  return softened(gate, push.soft_gate) * opening * (softened(up, push.soft_up) + push.up_offset);
}

// `up` counts only in a gated product.
void write_output(Work work, Floats line, uint row, float value, float up) {
  if (row >= push.rows) return;
  if (is_set(work.bias)) {
    value += Floats(work.bias).at[row * push.bias_step];
    if (GATED) up += Floats(work.up_bias).at[row * push.bias_step];
  }
  line.at[row] = GATED ? activated(value, up) : value;
}
