add_rocetop_test(source_tests SOURCES capture_source_test.cpp fleet_text_test.cpp host_sessions_test.cpp
    links_test.cpp USES rocetop_present rocetop_source_fleet)

add_rocetop_test(timeline_test SOURCES timeline_test.cpp USES rocetop_export_history rocetop_source_merge)

add_rocetop_test(jobs_test SOURCES jobs_test.cpp ${PROJECT_SOURCE_DIR}/tests/support/job_simulator.cpp
    USES rocetop_source)
target_compile_options(jobs_test PRIVATE -O1)

# vmtests/suite/test_jobs.py runs it.
add_executable(ring_workload ring_workload.cpp)
target_link_libraries(ring_workload PRIVATE rocetop_base PkgConfig::libibverbs Threads::Threads)
target_include_directories(ring_workload PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(ring_workload PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
