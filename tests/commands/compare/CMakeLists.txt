# Two builds of one program. The second does 0.5% more work, all in `checksum`.
foreach(extra 0 1)
  add_executable(compare_subject_${extra} subject.c)
  target_compile_options(compare_subject_${extra} PRIVATE -O1 -fno-sanitize=all)
  target_compile_definitions(compare_subject_${extra} PRIVATE EXTRA=${extra})
  target_link_libraries(compare_subject_${extra} PRIVATE perftally)
endforeach()

add_executable(compare_varied varied.c)
target_compile_options(compare_varied PRIVATE -O1 -fno-sanitize=all)
target_link_libraries(compare_varied PRIVATE perftally)

perftally_test(compare_test LABEL host
  SOURCES
    compare_test.cpp gate_test.cpp interval_test.cpp output_test.cpp scale_test.cpp
    verdict_test.cpp
  USES perftally_tool)
add_dependencies(compare_test compare_subject_0 compare_subject_1 compare_varied
  subject)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
target_include_directories(compare_test SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
