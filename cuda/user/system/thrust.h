// Stands in for a header of Thrust's host code, which sources often include and do not use.
namespace thrust {}
