add_rocetop_test(engine_tests SOURCES table_test.cpp USES rocetop_engine rocetop_input)
