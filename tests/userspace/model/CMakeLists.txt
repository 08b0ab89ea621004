add_rocetop_test(model_tests SOURCES histogram_test.cpp owner_test.cpp USES rocetop_model)
