if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()

add_executable(soft_scenarios
  scenarios/changing_code.cpp scenarios/counts.cpp scenarios/frequent_regions.cpp
  scenarios/interruptions.cpp scenarios/named_regions.cpp scenarios/scenario.cpp scenarios/threads.cpp)
target_include_directories(soft_scenarios PRIVATE ${PROJECT_SOURCE_DIR})
add_executable(soft_exact_c exact_c.c)
add_executable(soft_undisturbed undisturbed.c)
add_executable(soft_marked marked.c)
add_executable(soft_mixed_flags mixed_flags.cpp $<TARGET_OBJECTS:soft_unoptimised>)
add_library(soft_unoptimised OBJECT mixed_flags.cpp)
target_compile_options(soft_unoptimised PRIVATE -O0 -mno-red-zone)
target_link_libraries(soft_unoptimised PRIVATE perftally)
foreach(program soft_scenarios soft_exact_c soft_undisturbed soft_marked soft_mixed_flags)
  target_compile_options(${program} PRIVATE -O2)
  target_link_libraries(${program} PRIVATE perftally Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

foreach(nops 10 20)
  add_library(soft_plugin_${nops} MODULE plugin.c)
  target_compile_options(soft_plugin_${nops} PRIVATE -O2)
  target_compile_definitions(soft_plugin_${nops} PRIVATE NOPS=${nops})
  add_dependencies(soft_scenarios soft_plugin_${nops})
endforeach()

add_library(soft_raw_plugin MODULE raw_plugin.c)
add_dependencies(soft_scenarios soft_raw_plugin)

perftally_test(soft_library_test LABEL host
  SOURCES soft_library_test.cpp embedded_test.cpp frequent_regions_test.cpp)
add_dependencies(soft_library_test soft_scenarios soft_exact_c soft_undisturbed soft_marked soft_mixed_flags subject)
