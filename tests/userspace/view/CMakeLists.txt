add_rocetop_test(view_tests SOURCES view_test.cpp USES rocetop_view)
