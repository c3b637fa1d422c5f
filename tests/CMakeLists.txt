pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  file(GLOB fault_sources CONFIGURE_DEPENDS faults/*.c)
endif()
add_executable(unit ${unit_sources} ${fault_sources})
target_link_libraries(unit PRIVATE stet_core PkgConfig::CRITERION)
target_compile_definitions(unit PRIVATE
  STET_BINARY="$<TARGET_FILE:stet>" TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(unit stet)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(fuzz)
endif()
