grid: {method: mfs, train: [[sample-train, sample-dev]], test: sample-test}
