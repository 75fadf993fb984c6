// What a tab remembers across a reload. A browser may refuse storage; Studio then only forgets.

export function recall<T>(key: string, area: "sessionStorage" | "localStorage" = "sessionStorage"): T | undefined {
  try {
    return (JSON.parse(window[area].getItem(`troupe:${key}`) ?? "null") as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(key: string, value: unknown, area: "sessionStorage" | "localStorage" = "sessionStorage") {
  try {
    if (value === undefined) window[area].removeItem(`troupe:${key}`);
    else window[area].setItem(`troupe:${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
