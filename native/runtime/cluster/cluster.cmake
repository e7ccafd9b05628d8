# BINARY-mpi is an engine's own objects and the files of this folder, which compile once. They define all that absent.c
# does, so the linker leaves that one in the library.
find_package(MPI REQUIRED COMPONENTS C)
add_library(coli_cluster OBJECT EXCLUDE_FROM_ALL ${cluster_sources})
target_link_libraries(coli_cluster PUBLIC MPI::MPI_C)

function(coli_add_mpi_engine binary)
  add_executable(${binary}-mpi EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${binary}>)
  add_dependencies(${binary}-mpi ${binary})
  target_link_libraries(${binary}-mpi PRIVATE coli_cluster ${COLI_LIBRARY})
  set_target_properties(${binary}-mpi PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/engines")
endfunction()
