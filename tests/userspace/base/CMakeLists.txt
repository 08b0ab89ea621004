add_rocetop_test(base_tests SOURCES base_test.cpp)
