class Live: pass
class Environment: pass
