add_rocetop_test(config_test SOURCES config_test.cpp USES rocetop_config)
