perftally_test(metrics_test LABEL host USES perftally_metrics)
