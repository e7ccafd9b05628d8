# The runner of the kernel table. It links the engines' own objects, and is built only when `coli kernels` asks for it.
# Rows compile once, as portable code, and reach each instruction set's kernel by its symbol.
set(case_sources ${kernel_sources} ${project_kernels})
list(FILTER case_sources INCLUDE REGEX "\\.cases\\.c$")
file(GLOB runner_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_executable(coli_kernel_table EXCLUDE_FROM_ALL ${runner_sources} ${case_sources})
target_compile_definitions(coli_kernel_table PRIVATE COLI_ISA=portable COLI_ISA_portable)
# Sizes that a row leaves out are 0.
target_compile_options(coli_kernel_table PRIVATE -Wno-missing-field-initializers)
# Quick to compile. With -O0, zig would add its sanitizer.
set_source_files_properties(${case_sources} PROPERTIES COMPILE_OPTIONS -O1)
target_link_libraries(coli_kernel_table PRIVATE ${COLI_LIBRARY})
set_target_properties(coli_kernel_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/engines")
