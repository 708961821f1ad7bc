# Races algorithms on one model with equal samples: experiment.algos=[relq,relzap].
name: compare
algos: [q, relq, reldouble, relzap]
vary:
  algo: ${experiment.algos}
panels:
  - {draw: curves, measure: efficiency, title: Sample efficiency}
  - {draw: curves, measure: span, x: seconds, title: Error against time}
