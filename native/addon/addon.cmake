# BINARY.node is an engine's own objects under the binding, which compiles once. cmake-js supplies CMAKE_JS_INC.
enable_language(CXX)
# The binding only passes messages, so optimising it would just take time.
set(CMAKE_CXX_FLAGS_RELEASE "")

add_library(coli_addon OBJECT EXCLUDE_FROM_ALL addon/binding.cc addon/driver.c)
target_include_directories(coli_addon SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_features(coli_addon PRIVATE cxx_std_17)
# A terminated worker can take no exception, and that must not end the process.
target_compile_definitions(coli_addon PRIVATE
  NAPI_VERSION=8 NODE_ADDON_API_CPP_EXCEPTIONS_ALL NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
if(COLI_SANITIZE)
  # With these, gcc no longer takes a function's address for a constant, which napi.h needs.
  set_source_files_properties(addon/binding.cc PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
endif()

function(coli_add_addon binary)
  add_library(${binary}.node MODULE EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${binary}> $<TARGET_OBJECTS:coli_addon>)
  add_dependencies(${binary}.node ${binary})
  target_link_libraries(${binary}.node PRIVATE ${COLI_LIBRARY})
  set_target_properties(${binary}.node PROPERTIES
    PREFIX "" SUFFIX "" LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/engines")
  if(APPLE)
    target_link_options(${binary}.node PRIVATE -undefined dynamic_lookup)
  endif()
endfunction()
