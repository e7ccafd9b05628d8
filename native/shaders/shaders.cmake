# The shaders become SPIR-V in a C source. Their compiler is an npm package, so the build needs no Vulkan SDK.
find_program(COLI_NODE node REQUIRED)
get_filename_component(package "${CMAKE_CURRENT_SOURCE_DIR}/.." ABSOLUTE)
file(GLOB_RECURSE shader_sources CONFIGURE_DEPENDS shaders/*.comp shaders/*.glsl shaders/*.h)
set(embedded "${CMAKE_CURRENT_BINARY_DIR}/shaders.c")
add_custom_command(
  OUTPUT "${embedded}"
  COMMAND "${COLI_NODE}" "${package}/bin/run.js" workspace/shaders.ts "${embedded}"
  DEPENDS ${shader_sources} "${package}/workspace/shaders.ts"
  COMMENT "Compiling the shaders"
  VERBATIM)
target_sources(coli_core PRIVATE "${embedded}")
