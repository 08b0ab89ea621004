add_rocetop_test(rocetop_test SOURCES drawing_test.cpp USES rocetop_rocetop)
