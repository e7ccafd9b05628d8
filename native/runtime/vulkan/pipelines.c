// A pipeline for each shader and set of constants, made at first use. Drivers keep the compiled code on disk
// themselves.
#include "runtime/vulkan/gpu_state.h"

static VkPipeline compile(ColiGpu *gpu, const ColiGpuProgram *program, ColiError *error) {
  static const char action[] = "compile a shader";
  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = program->bytes, .pCode = program->code};
  VkShaderModule module;
  if (!COLI_GPU_CREATE(gpu, vkCreateShaderModule, &code, &module, action, error)) return NULL;

  VkSpecializationMapEntry entries[COLI_GPU_CONSTANTS];
  for (uint32_t i = 0; i < COLI_GPU_CONSTANTS; i++)
    entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
  VkSpecializationInfo constants = {COLI_GPU_CONSTANTS, entries, sizeof program->constants, program->constants};
  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .module = module,
                                                .pName = "main",
                                                .pSpecializationInfo = &constants},
                                      .layout = gpu->layout};
  VkPipeline pipeline;
  VkResult result = gpu->vk->vkCreateComputePipelines(gpu->device, NULL, 1, &info, NULL, &pipeline);
  gpu->vk->vkDestroyShaderModule(gpu->device, module, NULL);
  return coli_gpu_check(gpu, result, action, error) ? pipeline : NULL;
}

// A model needs a few dozen at most, so a scan is as fast as a hash.
VkPipeline coli_gpu_pipeline(ColiGpu *gpu, const ColiGpuProgram *program, ColiError *error) {
  for (int64_t i = 0; i < gpu->pipelines.count; i++) {
    const ColiGpuProgram *known = &gpu->pipelines.items[i].program;
    if (known->code == program->code && !memcmp(known->constants, program->constants, sizeof known->constants))
      return gpu->pipelines.items[i].pipeline;
  }
  ColiPipeline *added = COLI_PUSH(&gpu->pipelines, error);
  if (!added) return NULL;
  added->program = *program;
  if (!(added->pipeline = compile(gpu, program, error))) gpu->pipelines.count--;
  return added->pipeline;
}
