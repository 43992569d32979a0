// Sources often include this for their host code, which is absent. A kernel can use nothing of it.
