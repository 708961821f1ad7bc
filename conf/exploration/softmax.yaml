name: Softmax
temperature: 1
