# `ar q` appends, and Ninja leaves the old library in place: its objects would be the ones that get linked.
set(CMAKE_C_CREATE_STATIC_LIBRARY "<CMAKE_COMMAND> -E remove -f <TARGET>" "<CMAKE_AR> ar qcsD <TARGET> <OBJECTS>")
set(CMAKE_C_LINK_EXECUTABLE "<CMAKE_C_COMPILER> <LINK_FLAGS> <OBJECTS> -o <TARGET> <LINK_LIBRARIES>")
