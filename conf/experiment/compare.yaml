# Races algorithms on one problem, with equal samples and the same random numbers: experiment.algos=[relq,relzap].
name: compare
algos: [q, relq, reldouble, relzap]
same_exploration: true
vary:
  algo: ${experiment.algos}
panels:
  - {draw: curves, measure: efficiency, title: Sample efficiency}
  - {draw: curves, measure: span, x: seconds, title: Error against time}
  - {draw: differences, measure: span}
