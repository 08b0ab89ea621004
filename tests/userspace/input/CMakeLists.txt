add_rocetop_test(input_tests SOURCES capture_test.cpp USES rocetop_input)
