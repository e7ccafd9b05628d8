# What the toolchain files in generated/native/toolchains/ share: building for COLI_TRIPLE with zig.

find_program(COLI_ZIG NAMES zig python-zig REQUIRED)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES COLI_ZIG)
set(CMAKE_C_COMPILER "${COLI_ZIG}" cc -target ${COLI_TRIPLE})
# CMake's probes only compile: linking one without our flags would have zig build its runtime libraries a second time.
set(CMAKE_C_COMPILER_ID_FLAGS_ALWAYS -c)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

# CMake takes no arguments in CMAKE_AR, so the rules name the subcommand. Its platform files would overwrite them.
set(CMAKE_AR "${COLI_ZIG}" CACHE FILEPATH "")
set(CMAKE_USER_MAKE_RULES_OVERRIDE_C "${CMAKE_CURRENT_LIST_DIR}/zig-rules.cmake")

# No debug information or symbols, which is where paths and times would be.
set(CMAKE_C_FLAGS_INIT "-g0 -ffunction-sections -fdata-sections -DCOLI_ZIG")
# Unless the link is an optimised one, zig stamps a Windows program with the time.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-s -O2")
