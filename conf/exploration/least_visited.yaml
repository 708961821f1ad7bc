name: LeastVisited
