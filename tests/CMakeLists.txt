pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
add_executable(unit ${unit_sources})
target_link_libraries(unit PRIVATE stet_core PkgConfig::CRITERION)
target_compile_definitions(unit PRIVATE
  STET_BINARY="$<TARGET_FILE:stet>" TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(unit stet)
