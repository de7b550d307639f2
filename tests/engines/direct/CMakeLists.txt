if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

add_library(perftally_pmu_model STATIC
  model/counting.c model/faults.c model/presets.c model/registers.c model/shape.c)
add_library(perftally_stepper STATIC support/stepper.c)
foreach(library perftally_pmu_model perftally_stepper)
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  # They run at every single step.
  target_compile_options(${library} PRIVATE -O2 ${perftally_warnings})
endforeach()

# Its os::Processors::host() takes the place of the product's. So link the product's static
# libraries with it, and not libperftally.so.
add_library(perftally_direct_support STATIC support/cores.cpp support/fake_processors.cpp)
target_include_directories(perftally_direct_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(perftally_direct_support
  PUBLIC perftally_pmu_model perftally_stepper perftally_test_support)

perftally_test(registers_test LABEL unit
  SOURCES access_test.cpp bank_test.cpp limits_test.cpp model_test.cpp
  USES perftally_direct perftally_direct_support)

find_library(ZYDIS_FOR_TRACES Zydis REQUIRED)
set_source_files_properties(nop_regions.cpp
  PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)
perftally_test(sequences_test LABEL unit
  SOURCES nop_regions.cpp sequences_test.cpp
  USES perftally_capi perftally_direct_support ${ZYDIS_FOR_TRACES})

set_source_files_properties(tracking_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
perftally_test(compat_test LABEL unit
  SOURCES libpfc_test.cpp tracking_test.cpp
  USES perftally_direct_support perftally_capi)
target_include_directories(compat_test PRIVATE ${PROJECT_SOURCE_DIR}/include/perftally/compat)
foreach(flags "-O2" "-O0;-masm=intel")
  string(MAKE_C_IDENTIFIER "libpfc_program${flags}" program)
  add_library(${program} OBJECT libpfc_program.c)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include/perftally/compat)
  target_compile_options(${program} PRIVATE ${flags} -fno-sanitize=all ${perftally_warnings})
  target_link_libraries(compat_test PRIVATE ${program})
endforeach()

add_executable(tool_subject tool_subject.cpp)
target_link_libraries(tool_subject PRIVATE perftally_direct_support perftally_counting)
perftally_test(direct_tool_test LABEL host
  SOURCES tool_test.cpp
  USES perftally_direct_support perftally_tool)
target_compile_definitions(direct_tool_test PRIVATE SUBJECT="$<TARGET_FILE:tool_subject>")
add_dependencies(direct_tool_test tool_subject)
