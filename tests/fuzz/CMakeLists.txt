file(GLOB target_sources CONFIGURE_DEPENDS targets/*.c)
add_library(fuzz_targets OBJECT ${target_sources} fence.c fuzz.c mutate.c ../unit/request_check.c ../unit/seeded.c)
target_include_directories(fuzz_targets PUBLIC . ../unit)
target_compile_definitions(fuzz_targets PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fuzz_targets PUBLIC stet_core)
# These calls go through fence.c.
foreach(call child_start libcurl_load http_start http_header http_abort
    access lstat mkdir open readlink realpath rename scandir stat unlink)
  target_link_options(fuzz_targets INTERFACE "LINKER:--wrap=${call}")
endforeach()

add_executable(fuzz-quick quick.c)
target_link_libraries(fuzz-quick PRIVATE fuzz_targets)
set_target_properties(fuzz-quick PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Only scripts/fuzz builds this one, with clang.
add_executable(fuzz-long EXCLUDE_FROM_ALL long.c)
target_link_libraries(fuzz-long PRIVATE fuzz_targets)
target_link_options(fuzz-long PRIVATE -fsanitize=fuzzer)
